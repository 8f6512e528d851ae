"""The converted graph and its nested graphs, as the data that the page draws."""

from collections.abc import Iterator, Mapping
from typing import Any

from graphport import Constant, Context, Graph, Node, OutPort, Parameter, Result, SourceGraph
from graphport_verify.comparing.coverage import Branch, Coverage
from graphport_verify.report.attributes import attributes_of
from graphport_verify.report.layout import lay_out

_INLINE_SIZE = 8


def written_as(node: Node, context: Context) -> list[str]:
    """The target's operators for a node. An input, a weight or an output has none."""
    if isinstance(node.op, Constant | Parameter | Result):
        return []
    names = context.plugins.writers[context.target].operator_names
    return list(names(node, context)) if names else [node.op.type_name]


def describe_graphs(
    graph: Graph, source: SourceGraph, coverage: Coverage, context: Context
) -> list[dict[str, Any]]:
    """The main graph comes first. Weights are not drawn, but listed where they are used."""
    origins, unreached = _Origins(source), set(coverage.unreached_nodes)
    pending: list[tuple[Graph, str, list[int] | None, bool]] = [(graph, "", None, False)]
    described: list[dict[str, Any]] = []
    for current, title, owner, is_missed in pending:  # It grows meanwhile.
        nodes = [node for node in current.nodes() if not isinstance(node.op, Constant)]
        index = {node: number for number, node in enumerate(nodes)}
        layout = lay_out([[index[s.node] for s in n.sources if s.node in index] for n in nodes])
        listed = []
        for number, node in enumerate(nodes):
            bodies = []
            for name, body in node.op.bodies.items():
                branches = {Branch(known, name) for known in (node.name, *node.origin)}
                missed = is_missed or not branches.isdisjoint(coverage.unreached_branches)
                bodies.append(len(pending))
                pending.append(
                    (body, str(Branch(node.name, name)), [len(described), number], missed)
                )
            place = {"row": layout.rows[number], "x": layout.xs[number]}
            links = {
                "lane": layout.lanes[number],
                "bodies": bodies,
                "inputs": [_input(port, index) for port in node.sources],
                "origin": origins.nodes(node),
                "weights": origins.weights(node),
                "unreached": is_missed or bool(node.origin and unreached.issuperset(node.origin)),
            }
            listed.append(_facts(node, context) | place | links)
        described.append({"title": title, "owner": owner, "unreached": is_missed, "nodes": listed})
    return described


def _facts(node: Node, context: Context) -> dict[str, Any]:
    op = node.op
    role = "input" if isinstance(op, Parameter) else "output" if isinstance(op, Result) else ""
    kind = role.title() or op.type_name
    return {
        "name": node.name,
        "op": " + ".join(dict.fromkeys(written_as(node, context))) or kind,
        "kind": kind,
        "role": role,
        "attributes": [] if role else attributes_of(op),
        "outputs": [{"type": str(port.type), "names": port.names} for port in node.out_ports],
    }


def _input(port: OutPort, index: Mapping[Node, int]) -> dict[str, Any]:
    if port.node in index:
        return {"node": index[port.node], "type": str(port.type)}
    tensor = port.node.op_as(Constant).tensor
    values = ", ".join(map(str, tensor.array().flat)) if tensor.size <= _INLINE_SIZE else ""
    return {"type": str(port.type), "constant": values or next(iter(port.names), "weights")}


class _Origins:
    """What a converted node was in the source."""

    def __init__(self, source: SourceGraph) -> None:
        self._nodes = {node.name: node for node in source.walk()}
        self._producers = {name: node for node in source.walk() for name in node.outputs}
        graphs = [source, *(body for node in source.walk() for body in node.bodies)]
        self._stored = {name for graph in graphs for name in graph.constants}
        self._stored |= {name for name, node in self._producers.items() if not node.reads}
        self._stored -= set(source.inputs)

    def nodes(self, node: Node) -> list[list[str]]:
        """Those that it stands for, and those that a pass removed in its favour."""
        tensors = (name for port in node.out_ports for name in port.names)
        named = (self._producers[name].name for name in tensors if name in self._producers)
        names = dict.fromkeys((*node.origin, *named))
        return [[name, self._nodes[name].op_type] for name in names if name in self._nodes]

    def weights(self, node: Node) -> list[str]:
        """The source's names for its constants, even if passes have merged or rearranged them."""
        constants = [port for port in node.sources if isinstance(port.node.op, Constant)]
        if not constants:
            return []
        # A small one may stand for hundreds of equal ones, which other nodes read.
        constants = [port for port in constants if (port.type.size or 0) > _INLINE_SIZE]
        makers = (*node.origin, *(name for port in constants for name in port.node.origin))
        read = (r for name in makers if name in self._nodes for r in self._nodes[name].inputs)
        own = (name for port in constants for name in port.names)
        return list(dict.fromkeys((*own, *(name for r in read for name in self._weight_names(r)))))

    def _weight_names(self, tensor: str) -> Iterator[str]:
        """A weight may be read through a node that only passes it on or converts it."""
        maker = self._producers.get(tensor)
        for name in (tensor, *(maker.inputs if maker and len(maker.inputs) == 1 else ())):
            if name in self._stored:
                yield name
