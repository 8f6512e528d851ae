"""Numbers that a model computes from the size of its batch.

Where they shape a tensor, they follow the new batch. Where they act on a sample, as a divisor or a
condition does, they keep the value that they had in the source.
"""

from collections.abc import Container, Sequence
from functools import reduce

import numpy as np

import graphport_ops as ops
from graphport import Array, Node, OutPort, Result, Symbol
from graphport_transforms.helpers import static_shape
from graphport_transforms.interface.batch_symbol import axis_with, divides, with_entry

INDEXING = (ops.Gather, ops.GatherElements, ops.GatherND, ops.ScatterElements, ops.ScatterND)
"""Their second input holds indices."""
_SHAPED_BY_SECOND = (ops.Reshape, ops.Broadcast, ops.Interpolate, ops.Tile, ops.Split)
_MOVES = (ops.Gather, ops.Slice, ops.Split, ops.Reshape, ops.Squeeze, ops.Unsqueeze)


class BatchArithmetic:
    def __init__(self, batch: Symbol, old: int) -> None:
        self._batch, self._old = batch, old
        self._masks: dict[OutPort, Array] = {}
        """For each port that depends on the size of the batch, which of its elements do."""
        self._former: dict[OutPort, OutPort] = {}
        """For the same ports, what they were with the old batch."""

    def __contains__(self, port: object) -> bool:
        return port in self._masks

    def visit(self, node: Node) -> None:
        """Follow the numbers through a node, or give it the former ones if it acts on samples."""
        if isinstance(node.op, ops.ShapeOf):
            self._start(node.sources[0], node.out_port())
        elif not any(port in self for port in node.sources) or isinstance(node.op, Result):
            return
        elif _may_hold_samples(node):
            shaping = self._shaping_inputs(node)
            for use in node.in_ports:
                if use.source in self and use.index not in shaping:
                    use.connect(self._former[use.source])
        elif not node.op.bodies:
            sources = (self._former.get(port, port) for port in node.sources)
            former = node.builder().add_node(node.op, *sources).out_ports
            for port, mask, rebuilt in zip(node.out_ports, self._spread(node), former, strict=True):
                if mask.any():
                    self._masks[port], self._former[port] = mask, rebuilt

    def _start(self, x: OutPort, shape: OutPort) -> None:
        axis = axis_with(self._batch, x)
        if axis is not None and isinstance(rows := x.dims[axis] // self._batch, int):
            self._masks[shape] = np.arange(x.rank) == axis
            self._former[shape] = with_entry(shape.node.builder(), shape, axis, rows * self._old)

    def _spread(self, node: Node) -> Sequence[Array]:
        op, sources = node.op, node.sources
        masks = [self._masks.get(x, np.broadcast_to(False, static_shape(x))) for x in sources]
        controls = [value for port in sources[1:] if (value := port.value) is not None]
        if isinstance(op, ops.Elementwise):
            return [np.asarray(reduce(np.logical_or, masks))]
        if isinstance(op, ops.Concat):
            return [op.evaluate(*masks)]
        if isinstance(op, _MOVES) and len(controls) == len(sources) - 1:
            moved = op.evaluate(masks[0], *controls)
            return moved if isinstance(moved, tuple) else [np.asarray(moved)]
        return [np.broadcast_to(True, static_shape(port)) for port in node.out_ports]

    def _shaping_inputs(self, node: Node) -> Container[int]:
        op, (x, *rest) = node.op, node.sources
        everything = range(len(node.sources))
        if isinstance(op, _SHAPED_BY_SECOND):
            return (1,)
        if isinstance(op, ops.Range | ops.Random):
            return everything
        if isinstance(op, ops.If):
            return everything[1:]
        if isinstance(op, ops.Loop):
            per_sample = x.elements is not None and divides(self._batch, x.elements.item())
            return everything if per_sample else everything[1:]
        if isinstance(op, ops.Slice):
            axis = axis_with(self._batch, x)
            listed = [each % x.rank for each in rest[3].ints() or ()] if axis is not None else []
            return everything if axis is None or axis in listed else ()
        return everything if _only_indexes(node) else ()


def _may_hold_samples(node: Node) -> bool:
    """Any open size may be the batch, as inference does not see through everything."""
    return any(port.type.size is None for port in (*node.sources, *node.out_ports))


def _only_indexes(start: Node) -> bool:
    """Whether a node does arithmetic on indices, which count the rows of the new batch."""
    pending, seen = [start], {start}
    while pending:
        node = pending.pop()
        if isinstance(node.op, Result) or not all(p.dtype.is_integer for p in node.out_ports):
            return False
        for consumer in (c for port in node.out_ports for c in port.consumers):
            indexes = isinstance(consumer.node.op, INDEXING) and consumer.index == 1
            if not indexes and not consumer.node.op.reads_shape and consumer.node not in seen:
                seen.add(consumer.node)
                pending.append(consumer.node)
    return True
