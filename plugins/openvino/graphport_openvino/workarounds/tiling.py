"""Tiling."""

import graphport_ops as ops
from graphport import Context, Graph
from graphport_openvino.workarounds.declaring import defect, late, varied
from graphport_ops.terms import Term
from graphport_ops.workarounds import works_around


@works_around(
    defect(
        "writes no result for a Tile with more than three varying repeats",
        lambda x, repeats: x.apply(ops.Tile(), repeats),
        *(varied(2, 3, 4, 5), [3, 2, 2, 4]),
    ),
    defect(
        "misplaces the copies of a Tile along many axes, if sizes vary",
        lambda x: x.apply(ops.Tile(), [2, 2, 2, 1, 1]),
        varied(3, 1, 1, 3, 4),
        then=[varied(3, 1, 1, 3, 5)],
    ),
)
@late("ir-tiling")
def tiling(graph: Graph, context: Context) -> None:
    """Repeat two axes at a time, unless the sizes and the repeats are fixed."""
    for node in graph.nodes(ops.Tile):
        x, repeats = node.sources
        known = repeats.elements
        if x.shape is None or (repeats.value is not None and x.type.size is not None):
            continue
        repeated = [axis for axis in range(x.rank) if known is None or known[axis] != 1]
        if x.rank > 3 and len(repeated) > 2:
            b = node.builder()
            y = Term(b, x)
            for first in range(0, len(repeated), 2):
                chosen = b.constant([axis in repeated[first : first + 2] for axis in range(x.rank)])
                y = y.apply(node.op, Term(b, chosen).select(repeats, 1))
            b.replace(node, y.port)
