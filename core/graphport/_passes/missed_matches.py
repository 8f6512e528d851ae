"""Saying why a replacement left a graph's nodes as they were."""

from collections.abc import Mapping

from graphport._errors import UsageError, printable
from graphport._graph.graph import Graph
from graphport._passes.passes import Pass


def explain_misses(graph: Graph, item: Pass, reasons: Mapping[tuple[str, str], str]) -> list[str]:
    """A line for each node at which the pattern could end, once the pass has run."""
    pattern = item.pattern
    declined = {node: why for (name, node), why in reasons.items() if name == item.name}
    if pattern is None:
        if not declined:
            cause = f"'{item.name}' has no pattern, and recorded no reasons"
            raise UsageError(cause, f"See what it leaves with --dump-after {item.name}.")
        return [printable(f"node '{node}': declined: {why}") for node, why in declined.items()]
    lines = []
    nodes = graph.walk if item.nested else graph.nodes
    for node in nodes(*pattern._root_types):
        if not node.is_used:
            continue
        if not any(pattern._matches(node.out_port(), {})):
            lines.append(f"{node.label}: {pattern._nearest_miss(node.out_port(), {})[1]}")
        elif node.name in declined:
            lines.append(f"{node.label}: matches, but was declined: {declined[node.name]}")
    kinds = " or ".join(dict.fromkeys(kind.__name__ for kind in pattern._root_types))
    return [printable(line) for line in lines or [f"no {kinds} is left unmatched"]]
