"""Extremes that are infinite."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, Node
from graphport_openvino.analysis.non_finite import NonFinite
from graphport_openvino.workarounds import defect, late_pass
from graphport_ops.terms import Term


@defect(
    "starts ReduceMax, ReduceMin and MaxPool from the last finite number",
    lambda x: [x.apply(ops.ReduceMax(), [2]), x.apply(ops.MaxPool(kernel=(2,)))],
    [[[-np.inf, -np.inf]]],
)
@late_pass("ir-infinities", nested=False)
def infinities(graph: Graph, context: Context) -> None:
    """Keep the infinities that OpenVINO loses in extremes."""
    special = NonFinite(graph)
    extremes = graph.walk(ops.ReduceMax, ops.ReduceMin, ops.MaxPool)
    floats = [node for node in extremes if node.out_port().dtype.is_float]
    for node in [n for n in floats if _is_empty(n) or special.may_be_in(n.sources[0])]:
        # With halved data, only the number that the runtime starts from overflows when doubled.
        b, (x, *axes) = node.builder(), node.sources
        halved = (Term(b, x).to(DType.f32) * 0.5).apply(ops.Barrier())
        b.replace(node, (halved.apply(node.op, *axes) * 2).to(x.dtype).port)


def _is_empty(node: Node) -> bool:
    return node.sources[0].type.size == 0
