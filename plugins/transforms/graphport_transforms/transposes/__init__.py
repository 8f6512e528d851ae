"""Removing Transposes, by running operators in whichever layout needs the fewest."""

import graphport_ops as ops
from graphport import Context, Graph, graph_pass

_MAX_ROUNDS = 6


@graph_pass("transpose-removal")
def transpose_removal(graph: Graph, context: Context) -> None:
    """Merge Transposes, and cancel them across operators that work in any layout."""
    if not any(graph.nodes(ops.Transpose)):
        return
    from graphport_transforms.transposes import regions, unit_axes
    from graphport_transforms.transposes.cache import TransposeCache

    graph.prune()
    cache = TransposeCache(graph)
    # A round can join regions or leave others behind, which gives the next one more to do.
    for _ in range(_MAX_ROUNDS):
        edits = graph.edits
        unit_axes.lower_ranks(graph, cache)
        regions.move_where_cheaper(graph, cache)
        if graph.edits == edits:
            regions.move_beside_convolutions(graph, cache)
        if graph.edits == edits:
            break
    unit_axes.replace_by_reshapes(graph)
