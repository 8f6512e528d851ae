"""Copying the computation behind a value into a scratch graph, to ask questions of it there."""

from collections.abc import Callable

from graphport import Builder, Node, OutPort, Parameter


def copy_subgraph(
    b: Builder, port: OutPort, stand_in: Callable[[OutPort], OutPort | None]
) -> OutPort | None:
    """Copy what computes `port`, back to the ports for which `stand_in` builds something.

    None if that reaches an input of the graph, a nested graph, or a node with effects.
    """
    twins: dict[OutPort, OutPort] = {}
    entered: set[Node] = set()
    pending = [port]
    while pending:
        wanted, node = pending[-1], pending[-1].node
        if wanted in twins:
            pending.pop()
        elif node in entered:
            twin = b.add_node(node.op, *(twins[source] for source in node.sources))
            twins.update(zip(node.out_ports, twin.out_ports, strict=True))
        elif (given := stand_in(wanted)) is not None:
            twins[wanted] = given
        elif isinstance(node.op, Parameter) or node.op.bodies or node.effects:
            return None
        else:
            entered.add(node)
            pending += node.sources
    return twins[port]
