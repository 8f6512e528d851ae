"""Copying the subgraph that computes a value into a scratch graph, to analyze it there."""

from collections.abc import Callable

from graphport import Builder, Node, OutPort, Parameter


def copy_subgraph(
    b: Builder, port: OutPort, stand_in: Callable[[OutPort], OutPort | None]
) -> OutPort | None:
    """Copy what computes `port`, back to the ports for which `stand_in` builds something.

    None if that reaches an input of the graph, a nested graph, or a node with effects.
    """
    copies: dict[OutPort, OutPort] = {}
    entered: set[Node] = set()
    pending = [port]
    while pending:
        wanted, node = pending[-1], pending[-1].node
        if wanted in copies:
            pending.pop()
        elif node in entered:
            copy = b.add_node(node.op, *(copies[source] for source in node.sources))
            copies.update(zip(node.out_ports, copy.out_ports, strict=True))
        elif (given := stand_in(wanted)) is not None:
            copies[wanted] = given
        elif isinstance(node.op, Parameter) or node.op.bodies or node.effects:
            return None
        else:
            entered.add(node)
            pending += node.sources
    return copies[port]
