"""Element types that old opsets lack."""

import graphport_ops as ops
from graphport import (
    LOWERING,
    Builder,
    Constant,
    Context,
    DType,
    Graph,
    Node,
    OutPort,
    Parameter,
    Result,
    Tensor,
    graph_pass,
)
from graphport_onnx.lowerings import before_opset, lowering
from graphport_ops.terms import Term

_BYTES = {DType.i4: DType.i8, DType.u4: DType.u8}


@graph_pass(
    "onnx-half-bytes",
    phase="back",
    group=LOWERING,
    graph_condition=before_opset(21),
    run_before=["decompose", "onnx-byte-weights", "onnx-unsigned-bytes"],
)
def half_bytes(graph: Graph, context: Context) -> None:
    """Before opset 21, hold integers of 4 bits in bytes."""
    nodes = [n for n in graph.nodes() if any(p.dtype in _BYTES for p in (*n.sources, *n.out_ports))]
    if not nodes or any(isinstance(n.op, Parameter | Result) or n.op.bodies for n in nodes):
        return  # An interface keeps its types, and the writer says so.
    wide: dict[OutPort, OutPort] = {}
    for node in nodes:
        b = node.builder()
        ports = b.finish(_in_bytes(b, node, [wide.get(port, port) for port in node.sources]))
        for old, new in zip(node.out_ports, ports, strict=True):
            if old.dtype in _BYTES:
                wide[old] = new
            else:
                old.redirect(new)
    graph.prune()
    context.note("each integer of 4 bits takes a byte, as this opset has no smaller type")


def _in_bytes(b: Builder, node: Node, inputs: list[OutPort]) -> list[OutPort]:
    op, dtype = node.op, node.out_port().dtype
    if dtype in _BYTES:
        byte, (least, greatest) = _BYTES[dtype], dtype.limits
        if isinstance(op, Constant):
            tensor = Tensor.computed(
                byte, op.tensor.shape, lambda x: x.astype(byte.numpy), op.tensor
            )
            return [b.constant(tensor)]
        if isinstance(op, ops.Quantize):
            return [b.add(ops.Clamp(min=least, max=greatest), b.add(op, *inputs))]
        if isinstance(op, ops.Convert):
            return [((Term(b, inputs[0]).to(DType.i32) - least) % 16 + least).to(byte).port]
    return b.add_node(op, *inputs).out_ports


@lowering("onnx-bfloat16-weights", 13, ops.Convert)
def bfloat16_weights(b: Builder, op: ops.Convert, x: OutPort) -> OutPort | None:
    """Before opset 13, store weights of bf16 in the type that they are widened to."""
    if x.dtype is not DType.bf16 or (stored := x.constant) is None:
        return None
    return b.constant(Tensor.computed(op.to, stored.shape, op.evaluate, stored))
