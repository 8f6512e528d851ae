"""Saying where OpenVINO's CPU plugin computes in fewer bits than the model does."""

import graphport_ops as ops
from graphport import Constant, Context, DType, Graph, Node

_CHECKED_ELEMENTS = 1 << 16
_WIDE_INTEGERS = (DType.i64, DType.u64, DType.u32)


def warn_of_narrowing(graph: Graph, context: Context) -> None:
    doubles = integers = False
    for node in graph.walk():
        if not doubles and any(port.dtype is DType.f64 for port in node.out_ports):
            doubles = True
            context.warn(f"{node.label} is f64, which OpenVINO's CPU plugin computes as f32")
        if not integers and _needs_wide_integers(node):
            integers = True
            context.warn(
                f"{node.label} holds integers beyond 32 bits, "
                "which OpenVINO's CPU plugin computes wrongly"
            )


def _needs_wide_integers(node: Node) -> bool:
    op = node.op
    if not isinstance(op, Constant) or op.tensor.dtype not in _WIDE_INTEGERS:
        return False
    # The plugin saturates constants, which does a bound no harm.
    bounding = ops.Slice | ops.Loop | ops.Minimum | ops.Maximum
    if all(isinstance(consumer.node.op, bounding) for consumer in node.out_port().consumers):
        return False
    if not 0 < op.tensor.size <= _CHECKED_ELEMENTS:
        return False
    array, (least, greatest) = op.tensor.array(), DType.i32.limits
    return int(array.min()) < least or int(array.max()) > greatest
