"""Tiling."""

import graphport_ops as ops
from graphport import Context, Graph, dims
from graphport_openvino.workarounds.declaring import NEWEST, defect, late, varied
from graphport_ops import build
from graphport_ops.terms import Term
from graphport_ops.workarounds import works_around


@works_around(
    defect(
        "writes no result for a Tile with more than three varying repeats",
        lambda x, repeats: x.apply(ops.Tile(), repeats),
        *(varied(2, 3, 4, 5), [3, 2, 2, 4]),
    ),
    defect(
        "mixes up layouts in a Tile that repeats a lone channel, if sizes vary",
        lambda x: x.apply(ops.Tile(), [2, 2, 2, 1, 1]),
        varied(3, 1, 1, 3, 4),
        then=[varied(3, 1, 1, 3, 5)],
        seen_in=[NEWEST],
    ),
)
@late("ir-tiling")
def tiling(graph: Graph, context: Context) -> None:
    """Repeat two axes at a time if the repeats vary, and a lone channel in a tensor of rank 3."""
    for node in graph.nodes(ops.Tile):
        x, repeats = node.sources
        if x.shape is None or x.rank < 4:
            continue
        known = repeats.elements
        axes = [axis for axis in range(x.rank) if known is None or known[axis] != 1]
        varies = x.type.size is None or repeats.value is None
        lone = varies and 1 in axes and dims.may_equal(x.dims[1], 1)
        if lone or (repeats.value is None and len(axes) > 2):
            b = node.builder()
            y = Term(b, x)
            if lone:
                axes.remove(1)
                y = _repeated_channels(y, Term(b, repeats))
            for first in range(0, len(axes), 2):
                chosen = b.constant([axis in axes[first : first + 2] for axis in range(x.rank)])
                y = y.apply(node.op, Term(b, chosen).select(repeats, 1))
            b.replace(node, y.port)


def _repeated_channels(x: Term, repeats: Term) -> Term:
    """Only images have a second layout, which the runtime cannot tell apart with one channel."""
    pixels = range(2, x.port.rank)
    rows = x.reshape(x.shape([0, 1]), build.count(x.b, x.port, pixels))
    rows = rows.apply(ops.Tile(), build.vector(x.b, 1, repeats.take(1).port, 1))
    return rows.reshape(rows.shape([0, 1]), x.shape(pixels))
