"""What old runtimes need of a model's inputs and outputs."""

from graphport import Graph, Node, OutPort
from graphport_openvino.old.dialects import IR10, Dialect


def input_objection(node: Node, dialect: Dialect) -> str | None:
    dtype = node.out_port().dtype
    if not node.is_used:
        return f"no output needs the input '{node.name}'; remove it with --freeze"
    if dtype not in dialect.input_types:
        listed = ", ".join(map(str, dialect.input_types))
        return f"the input '{node.name}' is {dtype}, not one of {listed}"
    return None


def output_objection(node: Node, dialect: Dialect) -> str | None:
    port, graph = node.in_port().source, node.graph
    if _is_known(port):
        return f"the output '{node.name}' does not depend on the values of any input"
    if port.dtype not in dialect.input_types:
        return f"the output '{node.name}' is {port.dtype}"
    if dialect is not IR10 and node is graph.outputs[0] and (apart := _apart_from_first(graph)):
        return f"the outputs '{node.name}' and '{apart}' belong to unconnected networks"
    return None


def _apart_from_first(graph: Graph) -> str | None:
    """An output that no chain of layers joins to the first. 2020.1 would not find both."""
    reached, pending = set(graph.outputs[:1]), graph.outputs[:1]
    while pending:
        node = pending.pop()
        # Shapes are computed before the network is loaded, and join nothing.
        near = [source.node for source in node.sources]
        near += [consumer.node for port in node.out_ports for consumer in port.consumers]
        found = {n for n in near if not any(map(_is_known, n.out_ports))} - reached
        reached |= found
        pending += found
    computed = (node for node in graph.outputs if not _is_known(node.sources[0]))
    return next((node.name for node in computed if node not in reached), None)


def _is_known(port: OutPort) -> bool:
    return port.current_value is not None or port.constant is not None
