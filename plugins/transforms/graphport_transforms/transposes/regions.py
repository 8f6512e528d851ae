"""Finding the connected parts of a graph that work in any layout, and moving them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import graphport_ops as ops
from graphport import Graph, Node, Op, OutPort, Parameter
from graphport_transforms.transposes.cache import TransposeCache, is_transposed, resolve
from graphport_transforms.transposes.movable import Movable
from graphport_transforms.transposes.permutations import Order, inverse
from graphport_transforms.transposes.planning import plan

_ORDERS_TRIED = 3


def move_where_cheaper(graph: Graph, cache: TransposeCache) -> None:
    """Move the nodes whose moving leaves fewer Transposes."""
    weights = _weight_nodes(graph)
    for region in _regions(graph, weights, Op):
        orders = Counter(order for order, _ in _borders(region, cache, weights))
        tried = [order for order, _ in orders.most_common(_ORDERS_TRIED)]
        plans = [plan(region, order, cache, weights, most=False) for order in tried]
        if plans and (best := max(plans, key=lambda each: each.saving)).saving > 0:
            best.apply(cache)


def move_beside_convolutions(graph: Graph, cache: TransposeCache) -> None:
    """Where it costs nothing, give elementwise nodes a convolution's layout, so that they fuse."""
    weights = _weight_nodes(graph)
    for region in _regions(graph, weights, ops.Elementwise):
        for order, beyond in _borders(region, cache, weights):
            if isinstance(beyond.op, ops.Grouped):
                if (found := plan(region, order, cache, weights, most=True)).saving >= 0:
                    found.apply(cache)
                break


def _weight_nodes(graph: Graph) -> set[Node]:
    """The nodes whose outputs are constant. Transposing those is done once, on loading."""
    weights: set[Node] = set()
    for node in graph.nodes():
        if not isinstance(node.op, Parameter) and node.op.pure and not node.op.bodies:
            if all(source.node in weights for source in node.sources):
                weights.add(node)
    return weights


def _full_inputs(member: Movable, weights: set[Node]) -> list[OutPort]:
    sources = (port.source for port in member.data)
    return [s for s in sources if s.rank == member.rank and s.node not in weights]


def _full_outputs(member: Movable) -> list[OutPort]:
    return [] if member.dropped else member.node.out_ports


def _regions(graph: Graph, weights: set[Node], kind: type[Op]) -> list[list[Movable]]:
    """Groups of movable nodes that share tensors of their full rank, each in the graph's order."""
    found = (Movable.of(node) for node in graph.nodes(kind) if node not in weights)
    tensors = {m: [*_full_inputs(m, weights), *_full_outputs(m)] for m in found if m}
    touching: dict[OutPort, list[Movable]] = defaultdict(list)
    for member, ports in tensors.items():
        for port in ports:
            touching[port].append(member)
    regions: dict[Movable, list[Movable]] = defaultdict(list)
    firsts: dict[Movable, Movable] = {}
    for member in tensors:
        pending = [member]
        while pending:
            if (other := pending.pop()) not in firsts:
                firsts[other] = member
                pending += (near for port in tensors[other] for near in touching.pop(port, ()))
        regions[firsts[member]].append(member)
    return list(regions.values())


def _borders(
    region: Sequence[Movable], cache: TransposeCache, weights: set[Node]
) -> Iterator[tuple[Order, Node]]:
    """For each Transpose at the region's edge, the order that cancels it and a node beyond it."""
    ports = [port for m in region for port in (*_full_inputs(m, weights), *_full_outputs(m))]
    for port in dict.fromkeys(ports):
        tensor, order = resolve(port)
        if is_transposed(port):
            yield inverse(order), tensor.node
        else:
            for order, transposed in cache.of(tensor).items():
                yield order, transposed.consumers[0].node
