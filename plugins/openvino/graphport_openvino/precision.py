"""Finding where OpenVINO's CPU plugin computes in fewer bits than the model does."""

import graphport_ops as ops
from graphport import Context, DType, Graph, Node, OutPort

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
                f"{node.label} reads integers beyond 32 bits, "
                "which OpenVINO's CPU plugin computes wrongly"
            )


def _needs_wide_integers(node: Node) -> bool:
    # The plugin saturates constants, which does a bound no harm.
    bounding = ops.Slice | ops.Loop | ops.Minimum | ops.Maximum
    return not isinstance(node.op, bounding) and any(map(is_wide_constant, node.sources))


def is_wide_constant(port: OutPort) -> bool:
    """Whether it holds integers that the plugin's signed 32 bits cannot."""
    tensor = port.constant if port.dtype in _WIDE_INTEGERS else None
    if tensor is None or not 0 < tensor.size <= _CHECKED_ELEMENTS:
        return False
    array, (least, greatest) = tensor.array(), DType.i32.limits
    return int(array.min()) < least or int(array.max()) > greatest
