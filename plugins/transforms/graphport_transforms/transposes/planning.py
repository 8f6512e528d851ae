"""Choosing which nodes of a region to run in another order.

Each node is either kept or moved. A tensor then costs one Transpose for each order that some
consumer needs and that its producer does not give. The cheapest choice is a minimum cut.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import graphport_ops as ops
from graphport import Node, OutPort
from graphport_transforms.transposes.cache import TransposeCache, resolve
from graphport_transforms.transposes.min_cut import Arc, source_side
from graphport_transforms.transposes.movable import Movable
from graphport_transforms.transposes.permutations import Order, compose, identity, without
from graphport_transforms.transposes.unit_axes import unit_axes

_MOVED, _KEPT = object(), object()
# A Transpose that shifts only axes of size 1 copies nothing, and ends as a Reshape.
_COPYING, _RESHAPING = 8, 1


class Plan(NamedTuple):
    order: Order
    moved: list[Movable]
    saving: int

    def apply(self, cache: TransposeCache) -> None:
        for member in self.moved:
            member.move(self.order, cache)


@dataclass
class _Demand:
    """The consumers that need one tensor in one axis order."""

    producer: Movable | None
    cost_if_kept: int
    cost_if_moved: int
    """The costs depend on what becomes of the producer, and are 0 where it gives that order."""
    always: bool = False
    if_kept: list[Movable] = field(default_factory=list)
    if_moved: list[Movable] = field(default_factory=list)

    def paid(self, moved: Collection[Movable]) -> int:
        cost = self.cost_if_moved if self.producer in moved else self.cost_if_kept
        wanted = (
            self.always
            or any(consumer not in moved for consumer in self.if_kept)
            or any(consumer in moved for consumer in self.if_moved)
        )
        return cost if wanted else 0

    def arcs(self) -> Iterator[Arc]:
        """Arcs that are cut, from the moved side to the kept one, when the cost is paid.

        Where no arc can say that exactly, these overstate the cost.
        """
        if not (cost := max(self.cost_if_kept, self.cost_if_moved)):
            return
        tail = _MOVED if self.cost_if_kept else self.producer
        head = _KEPT if self.cost_if_moved else self.producer
        if self.always:
            yield tail, head, cost
            return
        if self.if_kept:
            yield tail, (any_kept := object()), cost
            yield from ((any_kept, consumer, inf) for consumer in self.if_kept)
        if self.if_moved:
            yield (any_moved := object()), head, cost
            yield from ((consumer, any_moved, inf) for consumer in self.if_moved)


def plan(
    region: Sequence[Movable],
    order: Order,
    cache: TransposeCache,
    weights: Collection[Node],
    *,
    most: bool,
) -> Plan:
    """Of the cheapest choices, the one that moves the fewest nodes, or the `most`."""
    demands = _demands(region, order, cache, weights)
    arcs = [arc for demand in demands for arc in demand.arcs()]
    side: set[Hashable] | None
    if most:
        side = source_side([(head, tail, cost) for tail, head, cost in arcs], _KEPT, _MOVED)
    else:
        side = source_side(arcs, _MOVED, _KEPT)
    moved = [member for member in region if side is None or (member in side) != most]
    chosen = set(moved)
    return Plan(order, moved, sum(demand.paid(()) - demand.paid(chosen) for demand in demands))


def _demands(
    region: Sequence[Movable], order: Order, cache: TransposeCache, weights: Collection[Node]
) -> list[_Demand]:
    producers = {port: member for member in region for port in member.node.out_ports}
    consumers: dict[OutPort, list[tuple[Movable, Order, Order]]] = defaultdict(list)
    used_inside: Counter[OutPort] = Counter()
    for member in region:
        for port in member.data:
            if port.source.rank > 1 and port.source.node not in weights:
                tensor, now = resolve(port.source)
                then = compose(now, member.input_order(port, order))
                consumers[tensor].append((member, now, then))
                used_inside[port.source] += 1

    demands: list[_Demand] = []
    for tensor in dict.fromkeys((*producers, *consumers)):
        producer, transposes = producers.get(tensor), cache.of(tensor)
        outside = [now for now, y in transposes.items() if y.consumer_count > used_inside[y]]
        if producer and _count_value_consumers(tensor) > used_inside[tensor]:
            outside.append(identity(tensor.rank))
        wanted = {*outside, *(either for _, *both in consumers[tensor] for either in both)}
        by_order = {each: _demand(tensor, each, producer, order) for each in sorted(wanted)}
        for now in outside:
            by_order[now].always = True
        for member, now, then in consumers[tensor]:
            by_order[now].always |= now == then
            by_order[now].if_kept.append(member)
            by_order[then].if_moved.append(member)
        demands += by_order.values()
    return demands


def _demand(tensor: OutPort, wanted: Order, producer: Movable | None, order: Order) -> _Demand:
    units, now = unit_axes(tensor), identity(len(wanted))

    def cost(given: Order) -> int:
        if given == wanted:
            return 0
        return _RESHAPING if without(given, units) == without(wanted, units) else _COPYING

    return _Demand(producer, cost(now), cost(producer.output_order(order) if producer else now))


def _count_value_consumers(tensor: OutPort) -> int:
    adapting = ops.Transpose | ops.ShapeOf
    return sum(not isinstance(consumer.node.op, adapting) for consumer in tensor.consumers)
