"""How a graph uses an integer input, which tells the values that are valid."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import graphport_ops as ops
from graphport import InPort, OutPort

# The values of their first input come out again, rearranged or converted.
_DATA_MOVEMENT = (
    *(ops.Identity, ops.Convert, ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Transpose),
    *(ops.Slice, ops.Split, ops.Broadcast, ops.Tile, ops.Pad, ops.Gather),
)
_SIZE_INPUTS = (ops.Reshape, ops.Broadcast, ops.Tile, ops.Interpolate, ops.TopK)


@dataclass
class IntegerUse:
    """How a graph uses an integer input."""

    index_limit: int | None = None
    """It indexes an axis of this size."""
    tested_for: list[int] = field(default_factory=list)
    """It is compared for equality with these constants."""
    is_size: bool = False
    """It is a length or a count."""


def integer_use(port: OutPort) -> IntegerUse:
    use, pending, seen = IntegerUse(), [port], {port}
    while pending:
        for consumer in pending.pop().consumers:
            _record_use(use, consumer)
            fresh = [onward for onward in _forwarded_to(consumer) if onward not in seen]
            seen.update(fresh)
            pending += fresh
    return use


def _forwarded_to(consumer: InPort) -> Iterator[OutPort]:
    node = consumer.node
    if isinstance(node.op, ops.Concat | ops.Select) or (
        isinstance(node.op, _DATA_MOVEMENT) and consumer.index == 0
    ):
        yield from node.out_ports
    # The inputs of bodies line up with their owner's from the end.
    from_end = len(node.in_ports) - consumer.index
    for body in node.op.bodies.values():
        if from_end <= len(body.inputs):
            yield body.inputs[-from_end].out_port()


def _record_use(use: IntegerUse, consumer: InPort) -> None:
    op, sources = consumer.node.op, consumer.node.sources
    if isinstance(op, ops.Gather | ops.GatherElements) and consumer.index == 1:
        size = sources[0].shape and sources[0].dims[op.axis]
        limit = size if isinstance(size, int) else 2
        use.index_limit = min(limit, use.index_limit or limit)
    elif isinstance(op, ops.Equal | ops.NotEqual):
        other = sources[1 - consumer.index]
        if other.type.size == 1:
            use.tested_for += other.ints() or []
    elif isinstance(op, ops.Comparison):
        use.is_size |= sources[1 - consumer.index].constant is None
    elif isinstance(op, ops.Range) or (isinstance(op, _SIZE_INPUTS) and consumer.index):
        use.is_size = True
