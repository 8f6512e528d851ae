"""Computing in another way where onnxruntime has no kernel for a node's element type."""

from collections.abc import Sequence

import numpy as np

import graphport_ops as ops
from graphport import LOWERING, Builder, Context, DType, Graph, Node, Op, OutPort, Ports, graph_pass
from graphport_onnx.kernels import kernel_types_of
from graphport_onnx.opsets import opset_of
from graphport_onnx.workarounds import BOTH, OLD, defect, writes_onnx
from graphport_onnx.workarounds.narrowing import guarded
from graphport_ops import build
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example, works_around

# For each type, those that hold its values, the best first. i64 holds the bits of u64.
_STAND_INS = {
    DType.boolean: "u8 i32 i64 f32",
    DType.f16: "f32",
    DType.bf16: "f32",
    DType.u64: "i64",
    DType.i32: "i64 f64",
    DType.u32: "i64 f64",
    **dict.fromkeys((DType.i8, DType.u8, DType.i16, DType.u16), "i32 i64 f32"),
}
_MORE_DATA: dict[type[Op], tuple[int, ...]] = {ops.Select: (1, 2), ops.Pad: (0, 3)}
_FIRST_ONLY = (ops.Reduce, ops.CumSum, ops.TopK, ops.Interpolate, ops.Broadcast, ops.Tile)
_SCATTERS = (ops.ScatterElements, ops.ScatterND)
_PICKS = (ops.MaxPool, ops.DepthToSpace, ops.SpaceToDepth)
_ORDERS = (
    *(ops.Comparison, ops.Maximum, ops.Minimum, ops.TopK, ops.ArgExtreme),
    *(ops.ReduceMax, ops.ReduceMin, ops.Unique),
)
_SPELLED_OUT = (
    *(ops.Relu, ops.PRelu, ops.LeakyRelu, ops.HardSigmoid, ops.HardSwish, ops.Softsign),
    *(ops.Elu, ops.Selu, ops.Gelu, ops.InstanceNorm),
)
_TOP_BIT = -(2**63)


@works_around(
    defect(
        BOTH,
        "has no kernels for many element types, such as a Relu of i64",
        Example(lambda x: x.apply(ops.Relu()), [2**60 + 1, -1]),
    ),
    defect(
        OLD,
        "cannot add or compare integers of fewer than 32 bits, or unsigned ones",
        Example(lambda x, y: [x + y, x < y], *np.array([[200, 3], [100, 4]], np.uint8)),
    ),
)
@graph_pass(
    "onnx-kernel-types",
    phase="back",
    group=LOWERING,
    graph_condition=writes_onnx,
    run_after=["decompose"],
)
def kernel_types(graph: Graph, context: Context) -> None:
    """Compute in another type or form the nodes whose element type onnxruntime lacks."""
    for node in graph.nodes():
        if not node.sources or not node.is_used:
            continue
        op, dtype = node.op, node.sources[isinstance(node.op, ops.Select)].dtype
        supported = kernel_types_of(op, opset_of(context)) or [dtype]
        if isinstance(op, _SCATTERS) and op.reduction != "none" and dtype.is_float:
            supported = [DType.f32, DType.f64]
        if dtype in supported or dtype.bits == 4 or dtype.is_complex:
            continue
        b, holders = node.builder(), [DType[n] for n in _STAND_INS.get(dtype, "").split()]
        other = next((choice for choice in holders if choice in supported), None)
        if (ports := _in_other_terms(b, node, dtype, other)) is not None:
            b.replace(node, ports)
        elif other and not (dtype.is_integer and isinstance(op, ops.Grouped | ops.AvgPool)):
            b.replace(node, _computed_in(b, node, dtype, other))
        else:
            other = DType.f64 if DType.f64 in supported else DType.f32
            if dtype.is_float:
                context.warn(f"onnxruntime lacks {op.type_name} of f64, so it has f32's precision")
            node.replace_with(guarded(node, _computed_in(b, node, dtype, other)[0], other))


def _in_other_terms(b: Builder, node: Node, dtype: DType, other: DType | None) -> Ports | None:
    """An exact form, where no other type would give one."""
    op, (x, *rest) = node.op, [Term(b, port) for port in node.sources]
    if dtype.is_integer:
        if isinstance(op, ops.Floor | ops.Ceiling | ops.Round):
            return x.port
        if isinstance(op, ops.Gemm | ops.PRelu):
            return op.decompose(b, *node.sources)
    if isinstance(op, ops.Interpolate) and (not other or op.mode != "nearest"):
        return op.decompose(b, *node.sources)
    if isinstance(op, _SPELLED_OUT) and (not other or (other.is_float and dtype.is_integer)):
        return op.decompose(b, *node.sources)
    if isinstance(op, _PICKS) and not other:
        # The values' ranks are small, and are picked as the values would be.
        values, _, ranks, _ = b.add_node(ops.Unique(), x.reshape(-1).port).out_ports
        picked = Term(b, ranks).reshape(x.shape()).to(DType.f64).apply(op)
        return Term(b, values).take(picked.to(DType.i64)).port
    if isinstance(op, ops.NonZero):
        return (x != 0).apply(op).port
    if isinstance(op, ops.Cos) and dtype is DType.f64:
        sine = (x * 0.5).apply(ops.Sin())
        return (1 - sine * sine * 2).port
    if isinstance(op, ops.Tan) and dtype is DType.f64:
        return (x.apply(ops.Sin()) / x.apply(ops.Cos())).port
    if dtype is DType.u64 and isinstance(op, ops.Divide):
        return _unsigned_quotient(x, rest[0]).port
    if dtype is DType.u64 and isinstance(op, ops.Range):
        count = ((rest[0].at_least(x) - x + rest[1] - 1) / rest[1]).to(DType.i64)
        return (count.count_up().to(dtype) * rest[1] + x).port
    return None


def _unsigned_quotient(x: Term, y: Term) -> Term:
    """Half of x is a valid i64, and twice its quotient is short by one at most."""
    half, divisor = x.apply(ops.ShiftRight(), 1).to(DType.i64), y.to(DType.i64)
    estimate = ((divisor < 0).select(0, half / divisor) * 2).to(DType.u64)
    return estimate + (x - estimate * y >= y).to(DType.u64)


def _data_inputs(node: Node) -> Sequence[int]:
    if isinstance(node.op, _FIRST_ONLY):
        return (0,)
    return _MORE_DATA.get(type(node.op), range(len(node.sources)))


def _computed_in(b: Builder, node: Node, dtype: DType, other: DType) -> list[OutPort]:
    # As signed numbers, the upper half of u64 would come first. Flipping the top bit mends that.
    flips = dtype is DType.u64 and isinstance(node.op, _ORDERS)

    def flipped(port: OutPort) -> OutPort:
        return b.add(ops.BitwiseXor(), port, _TOP_BIT) if flips else port

    inputs = [
        flipped(build.cast(b, port, other))
        if port.dtype is dtype and index in _data_inputs(node)
        else port
        for index, port in enumerate(node.sources)
    ]
    pairs = zip(b.add_node(node.op, *inputs).out_ports, node.out_ports, strict=True)
    return [build.cast(b, flipped(new), dtype) if old.dtype is dtype else new for new, old in pairs]
