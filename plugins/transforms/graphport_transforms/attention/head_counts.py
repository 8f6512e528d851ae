"""Fixing the number of heads where a Reshape leaves it to the runtime."""

import graphport_ops as ops
from graphport import Builder, Context, Decline, Dim, Graph, Match, OutPort, replacement
from graphport.patterns import op, value
from graphport_ops import build
from graphport_transforms.helpers import FUSIONS

_MAX_FACTOR = 32


def _attends(graph: Graph, context: Context) -> bool:
    return not graph.resizable and any(graph.walk(ops.Attention, ops.Softmax))


def _has_open_heads(port: OutPort) -> bool:
    orders = (getattr(consumer.node.op, "order", ()) for consumer in port.consumers)
    moved = any(tuple(order[:2]) == (0, 2) for order in orders)
    return moved and len(port.shape or ()) == 4 and not isinstance(port.dims[2], int)


@replacement(
    "count-heads",
    op(ops.Reshape, value("x"), value("sizes"), where=_has_open_heads),
    group=FUSIONS,
    run_before=["fuse-attention", "fuse-rotary-embedding"],
    graph_condition=_attends,
)
def count_heads(b: Builder, match: Match) -> OutPort:
    """Give a Reshape from [batch, tokens, features] to [batch, tokens, -1, size] the count."""
    x, elements = match["x"], match["sizes"].elements
    if len(x.shape or ()) != 3 or elements is None or elements[2] != -1:
        raise Decline("it does not split the last of three axes")
    width, size = x.dims[2], elements[3]
    if not isinstance(width, int) or not isinstance(size, int) or size < 1 or width % size:
        raise Decline("the features are not a fixed multiple of a head's")
    if any(map(_differs, elements, x.dims[:2])):
        raise Decline("it changes the batch or the tokens")
    # Exporters read those two from any input that has them. Should they differ, the run stops.
    first = build.slice_axis(b, match["sizes"], 0, 0, 2)
    return b.add(match.root.op, x, build.vector(b, first, width // size, size))


def _differs(given: Dim, own: Dim) -> bool:
    """Whether it is another number, or a multiple or a part, as where frames are stacked."""
    if isinstance(given, int):
        return given not in (0, own)
    return any(given in (own * factor, own // factor) for factor in range(2, _MAX_FACTOR + 1))
