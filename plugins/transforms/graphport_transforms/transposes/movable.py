"""Running one node in another layout, as its operator's `axis_use` allows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

import graphport_ops as ops
from graphport import AxisUse, Builder, InPort, ListType, Node, OutPort
from graphport_transforms.transposes.cache import TransposeCache
from graphport_transforms.transposes.permutations import Order, inverse, without


@dataclass(frozen=True, eq=False)
class Movable:
    """A node that works in any layout. Orders given to its methods are of its full rank."""

    node: Node
    use: AxisUse
    rank: int
    data: tuple[InPort, ...]
    dropped: frozenset[int]

    @staticmethod
    def of(node: Node) -> Movable | None:
        use = node.op.axis_use()
        if use is None or not node.op.pure:
            return None
        data = tuple(port for port in node.in_ports if use.data is None or port.index in use.data)
        tensors = [*(port.source for port in data), *node.out_ports]
        if any(tensor.shape is None or isinstance(tensor.type, ListType) for tensor in tensors):
            return None
        rank = max((port.source.rank for port in data), default=0)
        named = [np.ravel(getattr(node.op, name)).tolist() for name in use.axis_attributes]
        named += [port.source.ints() for port in node.in_ports if port.index in use.axis_inputs]
        if rank < 2 or None in named or any(not -rank <= a < rank for axes in named for a in axes):
            return None
        dropped = frozenset(axis % rank for axes in named for axis in axes if use.drops_axes)
        return Movable(node, use, rank, data, dropped)

    def input_order(self, port: InPort, order: Order) -> Order:
        """The order that a data input then needs. Broadcasting aligns it with the last axes."""
        return without(order, range(self.rank - port.source.rank))

    def output_order(self, order: Order) -> Order:
        return without(order, self.dropped)

    def move(self, order: Order, cache: TransposeCache) -> None:
        """Rebuild the node in that order, between Transposes that keep what the graph computes."""
        node, positions = self.node, inverse(order)
        b = node.builder()
        inputs = node.sources
        for port in self.data:
            inputs[port.index] = self._arranged(b, port, order, cache)
        for index, source in enumerate(node.sources):
            # New constants, since other nodes may share the old ones.
            if index in self.use.axis_inputs:
                axes = [positions[axis] for axis in source.ints() or ()]
                inputs[index] = b.constant(axes if source.rank else axes[0], source.dtype)
            elif index in self.use.per_axis_inputs:
                inputs[index] = b.add(ops.Gather(), source, order)
        attributes = {
            name: np.take(positions, np.asarray(getattr(node.op, name), int)).tolist()
            for name in self.use.axis_attributes
        }
        moved = b.add_node(node.op.replace(**attributes), *inputs, name=node.name)
        back = inverse(self.output_order(order))
        cache.replace(node, [cache.transposed(b, port, back) for port in moved.out_ports])

    def _arranged(self, b: Builder, port: InPort, order: Order, cache: TransposeCache) -> OutPort:
        source = port.source
        if source.rank == 0 or (source.type.size == 1 and source.constant is not None):
            return source
        missing = self.rank - source.rank
        ordered = cache.transposed(b, source, self.input_order(port, order))
        return ops.build.unsqueeze(b, ordered, sorted(inverse(order)[:missing]))
