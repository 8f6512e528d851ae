"""Tiling."""

import graphport_ops as ops
from graphport import Context, DType, Graph
from graphport_openvino.workarounds import NEWEST, defect, late_pass, sample
from graphport_ops import build
from graphport_ops.terms import Term

_SPARSE = ops.AvgPool(kernel=(1, 1), strides=(2, 2))


@defect(
    "writes no result for a Tile with more than three varying repeats",
    lambda x, repeats: x.apply(ops.Tile(), repeats),
    *(sample(2, 3, 4, 5), [3, 2, 2, 4]),
)
@defect(
    "mixes up layouts in a Tile that repeats a lone channel, if sizes vary",
    lambda x: x.apply(ops.Tile(), [2, 2, 2, 1, 1]),
    sample(3, 1, 1, 3, 4),
    then=[sample(3, 1, 1, 3, 5)],
    seen_in=[NEWEST],
)
@defect(
    "does so too for lone pixels that a pooling has left with their channels last",
    lambda x: x.apply(_SPARSE).apply(ops.Tile(), [2, 1, 1, 2]),
    sample(3, 2, 1, 1),
    then=[sample(1, 1, 1, 1)],
    seen_in=[NEWEST],
)
@late_pass("ir-tiling")
def tiling(graph: Graph, context: Context) -> None:
    """Repeat two axes at a time if the repeats vary, and images of open sizes in rank 6."""
    for node in graph.nodes(ops.Tile):
        x, repeats = node.sources
        if x.shape is None or x.rank < 4 or (x.type.size is not None and repeats.value is not None):
            continue
        if 0 in x.dims:
            continue
        b, known = node.builder(), repeats.elements
        axes = [axis for axis in range(x.rank) if known is None or known[axis] != 1]
        pairs = [axes[first : first + 2] for first in range(0, len(axes), 2)]
        added = list(range(6 - x.rank))  # Only ranks 4 and 5 have a second layout.
        y = Term(b, x).unsqueeze(added)
        for chosen in pairs if repeats.value is None else [axes]:
            counts = Term(b, b.constant([axis in chosen for axis in range(x.rank)])).select(
                repeats, 1
            )
            y = y.apply(node.op, build.vector(b, *[1] * len(added), counts.to(DType.i64).port))
        b.replace(node, build.squeeze(b, y.port, added))
