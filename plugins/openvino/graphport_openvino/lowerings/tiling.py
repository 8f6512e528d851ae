"""Tiling."""

import graphport_ops as ops
from graphport import Context, Graph, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_ops.terms import Term


@graph_pass("ir-tiling", phase="back", graph_condition=writes_ir, run_after=["decompose"])
def tiling(graph: Graph, context: Context) -> None:
    """Repeat two axes at a time. For more than three open repeats, OpenVINO writes no result."""
    for node in graph.nodes(ops.Tile):
        x, repeats = node.sources
        known = repeats.elements
        if x.shape is None or repeats.value is not None:
            continue
        repeated = [axis for axis in range(x.rank) if known is None or known[axis] != 1]
        if x.rank > 3 and len(repeated) > 2:
            b = node.builder()
            y = Term(b, x)
            for first in range(0, len(repeated), 2):
                chosen = b.constant([axis in repeated[first : first + 2] for axis in range(x.rank)])
                y = y.apply(node.op, Term(b, chosen).select(repeats, 1))
            b.replace(node, y.port)
