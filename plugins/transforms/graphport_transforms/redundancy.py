"""Removing nodes that nothing needs, or that another node already computes."""

from collections.abc import Hashable

from graphport import CLEANUP, Constant, Context, Graph, Node, Parameter, Result, graph_pass

_COMPARED_ELEMENTS = 128


@graph_pass("dead-nodes", phase="front", group=CLEANUP, run_before=["constant-folding"])
def dead_nodes(graph: Graph, context: Context) -> None:
    """Remove nodes that no output and no lasting effect depends on."""
    graph.prune()


@graph_pass("duplicate-nodes", phase="front", group=CLEANUP, run_after=["constant-folding"])
def duplicate_nodes(graph: Graph, context: Context) -> None:
    """Merge nodes that apply the same operator to the same inputs, and equal small constants."""
    seen: dict[Hashable, Node] = {}
    for node in graph.nodes():
        if isinstance(node.op, Parameter | Result) or not node.op.pure or not node.is_used:
            continue
        if node.in_ports and node.in_ports[0].source.consumer_count == 1:
            continue  # A duplicate would consume that value too.
        try:
            first = seen.setdefault(_identity(node), node)
        except TypeError:  # An attribute that cannot be hashed is never found equal.
            continue
        if first is not node:
            node.replace_with(*first.out_ports)


def _identity(node: Node) -> Hashable:
    op = node.op
    if isinstance(op, Constant):
        tensor = op.tensor
        # Large weights are not read just to compare them.
        small = tensor.size <= _COMPARED_ELEMENTS
        value = node.out_port().value if small else None
        return tensor if value is None else (tensor.dtype, tensor.shape, value.tobytes())
    return op, frozenset(node.sources) if op.commutative else tuple(node.sources)
