"""Reordered channels, which the runtime tries to move into the weights of a later convolution."""

import graphport_ops as ops
from graphport import Context, Graph
from graphport_openvino.workarounds import defect, late_pass, sample
from graphport_ops.terms import Term


def _reversed(x: Term) -> Term:
    return x.apply(ops.Gather(axis=1), [2, 1, 0])


@defect(
    "moves a reordering of channels past a PRelu, and leaves the slopes as they are",
    lambda x: (
        _reversed(x)
        .apply(ops.PRelu(), sample(3, 1, 1))
        .apply(ops.Convolution(), sample(2, 3, 1, 1))
    ),
    sample(1, 3, 2, 2),
)
@defect(
    "never finishes loading if reordered channels take many paths through arithmetic",
    lambda x: _reversed(x) % 0.3,
    sample(1, 3, 2, 2),
)
@late_pass("ir-channel-orders")
def channel_orders(graph: Graph, context: Context) -> None:
    """Count the axis of such a reordering from the end, so that the runtime passes it over."""
    for node in graph.nodes(ops.Gather):
        op, (x, indices) = node.op_as(ops.Gather), node.sources
        if x.shape and x.rank > 1 and op.axis >= 0 and indices.shape == (x.dims[op.axis],):
            node.op = op.replace(axis=op.axis - x.rank)
