"""Refusing what needs more range than the 32 bits in which the CPU plugin computes."""

import graphport_ops as ops
from graphport import Context, DType, Graph, Node, OutPort, UnsupportedError, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_openvino.precision import is_wide_constant

_NAME = "ir-number-ranges"
_ARITHMETIC = (
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Mod, ops.FloorMod),
    *(ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor, ops.ShiftLeft, ops.ShiftRight),
)


@graph_pass(_NAME, phase="back", graph_condition=writes_ir, run_before=["decompose"], nested=False)
def number_ranges(graph: Graph, context: Context) -> None:
    """Refuse arithmetic whose result OpenVINO would not merely round, but lose."""
    for node in graph.walk():
        if isinstance(node.op, _ARITHMETIC) and any(map(_has_wide_integers, node.sources)):
            raise _refusal(node, "it computes with integers beyond 32 bits", "saturates them")
    for node in _steps_to_double_outputs(graph):
        if _needs_the_range_of_f64(node):
            raise _refusal(node, "an f64 output depends on its range", "has only that of f32")


def _has_wide_integers(port: OutPort) -> bool:
    return is_wide_constant(port.node.sources[0] if isinstance(port.node.op, ops.Gather) else port)


def _needs_the_range_of_f64(node: Node) -> bool:
    """Whether f32 would overflow or lose every digit, for values that are ordinary in f64.

    The steps of log(sum(exp(x - max))) do not.
    """
    if isinstance(node.op, ops.Exp):
        return not isinstance(node.sources[0].node.op, ops.Subtract)
    if isinstance(node.op, ops.Log):
        return not isinstance(node.sources[0].node.op, ops.ReduceSum)
    return isinstance(node.op, ops.Mod | ops.FloorMod)


def _steps_to_double_outputs(graph: Graph) -> list[Node]:
    """The nodes whose results reach an output without leaving f64."""
    steps, found = list(graph.outputs), set()
    for node in steps:
        steps += (result for body in node.op.bodies.values() for result in body.outputs)
        for port in node.sources:
            if port.dtype is DType.f64 and port.node not in found:
                found.add(port.node)
                steps.append(port.node)
    return steps


def _refusal(node: Node, need: str, lack: str) -> UnsupportedError:
    remedy = f"Convert to ONNX or, if 32 bits serve for your data, give --disable {_NAME}."
    return UnsupportedError(f"{need}, but OpenVINO's CPU plugin {lack}", remedy).at(node=node.label)
