"""Ranges of floats."""

import graphport_ops as ops
from graphport import Context, DType, Graph, Node
from graphport_openvino.workarounds import defect, late_pass
from graphport_openvino.workarounds.float_forms import rest
from graphport_ops.terms import Term


@defect(
    "counts the steps of a Range of floats with a rounded quotient",
    lambda stop: Term(stop.b, stop.b.add(ops.Range(), 0.0, stop.port, 0.1)),
    0.3,
)
@late_pass("ir-float-ranges")
def float_ranges(graph: Graph, context: Context) -> None:
    """Count the steps of a Range of floats exactly, and scale a Range of integers."""
    for node in graph.nodes(ops.Range):
        dtype = node.out_port().dtype
        if dtype.is_float and not all(_is_whole(port.node) for port in node.sources):
            b = node.builder()
            start, stop, step = (Term(b, port).to(DType.f32) for port in node.sources)
            span = stop - start
            nearest = (span / step).apply(ops.Round())
            one_more = rest(span, nearest, step) * step.apply(ops.Sign()) > 0
            count = nearest.to(DType.i64) + one_more.to(DType.i64)
            values = count.at_least(0).count_up().to(DType.f32) * step + start
            b.replace(node, values.to(dtype).port)


def _is_whole(node: Node) -> bool:
    if (value := node.out_port().value) is not None:
        return bool(value % 1 == 0)
    return isinstance(node.op, ops.Convert) and node.sources[0].dtype.is_integer
