"""What old runtimes need of a model's inputs and outputs."""

from graphport import Graph, OutPort
from graphport_openvino.old.dialects import IR10, Dialect


def interface_objections(graph: Graph, dialect: Dialect) -> list[str]:
    reasons = []
    for node in graph.inputs:
        port = node.out_port()
        if not node.is_used:
            reasons.append(f"no output needs the input '{node.name}'; remove it with --freeze")
        elif port.dtype not in dialect.input_types:
            listed = ", ".join(map(str, dialect.input_types))
            reasons.append(f"the input '{node.name}' is {port.dtype}, not one of {listed}")
    for node in graph.outputs:
        port = node.in_port().source
        if _is_known(port):
            reasons.append(f"the output '{node.name}' does not depend on the values of any input")
        elif port.dtype not in dialect.input_types:
            reasons.append(f"the output '{node.name}' is {port.dtype}")
    if not reasons and dialect is not IR10 and (apart := _apart_from_first(graph)):
        first = graph.outputs[0].name
        reasons.append(f"the outputs '{first}' and '{apart}' belong to unconnected networks")
    return reasons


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
    return next((node.name for node in graph.outputs if node not in reached), None)


def _is_known(port: OutPort) -> bool:
    return port.current_value is not None or port.constant is not None
