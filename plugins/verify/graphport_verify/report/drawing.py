"""The converted graph and its nested graphs, as the data that the page draws."""

from collections.abc import Mapping
from typing import Any

from graphport import Constant, Graph, Node, OutPort, Parameter, Result, SourceGraph, SourceNode
from graphport_verify.report.layout import lay_out

_INLINE_SIZE = 8
_LONGEST_ATTRIBUTE = 200


def describe_graphs(graph: Graph, source: SourceGraph) -> list[dict[str, Any]]:
    """The main graph comes first. Weights are not drawn, but listed where they are used."""
    operators = {node.name: node.op_type for node in source.walk()}
    producers = {name: node for node in source.walk() for name in node.outputs}
    pending: list[tuple[Graph, str, list[int] | None]] = [(graph, "", None)]
    described: list[dict[str, Any]] = []
    for current, title, owner in pending:  # It grows meanwhile.
        nodes = [node for node in current.nodes() if not isinstance(node.op, Constant)]
        index = {node: number for number, node in enumerate(nodes)}
        layout = lay_out([[index[s.node] for s in n.sources if s.node in index] for n in nodes])
        listed = []
        for number, node in enumerate(nodes):
            bodies = []
            for name, body in node.op.bodies.items():
                bodies.append([name, len(pending)])
                pending.append((body, f"{name} of {node.name}", [len(described), number]))
            place = {"row": layout.rows[number], "x": layout.xs[number]}
            links = {
                "lane": layout.lanes[number],
                "bodies": bodies,
                "inputs": [_input(port, index) for port in node.sources],
                "origin": _origin(node, operators, producers),
            }
            listed.append(_facts(node) | place | links)
        described.append({"title": title, "owner": owner, "nodes": listed})
    return described


def _facts(node: Node) -> dict[str, Any]:
    op = node.op
    role = "input" if isinstance(op, Parameter) else "output" if isinstance(op, Result) else ""
    hidden = op.attributes.keys() if role else op.bodies.keys()
    return {
        "name": node.name,
        "op": role.title() or op.type_name,
        "role": role,
        "attributes": [
            [
                name,
                f"{value:.7g}" if isinstance(value, float) else f"{value!s:.{_LONGEST_ATTRIBUTE}}",
            ]
            for name, value in op.attributes.items()
            if name not in hidden and value is not None
        ],
        "outputs": [{"type": str(port.type), "names": port.names} for port in node.out_ports],
    }


def _input(port: OutPort, index: Mapping[Node, int]) -> dict[str, Any]:
    if port.node in index:
        return {"node": index[port.node], "type": str(port.type)}
    tensor = port.node.op_as(Constant).tensor
    values = ", ".join(map(str, tensor.array().flat)) if tensor.size <= _INLINE_SIZE else ""
    return {"type": str(port.type), "constant": values or next(iter(port.names), "weights")}


def _origin(
    node: Node, operators: Mapping[str, str], producers: Mapping[str, SourceNode]
) -> list[list[str]]:
    """The source nodes that it stands for, and those that a pass removed in its favour."""
    named = (producers[n].name for port in node.out_ports for n in port.names if n in producers)
    names = dict.fromkeys((*node.origin, *named))
    return [[name, operators[name]] for name in names if name in operators]
