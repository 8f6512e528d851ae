"""Fusing x * cos + rotate_half(x) * sin."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, Decline, DType, Match, OutPort, replacement
from graphport.patterns import constant, either, op, value
from graphport_ops import build
from graphport_transforms.helpers import FUSIONS, has

_MAX_STEPS = 12
_X = value("x", where=lambda x: x.dtype is DType.f32 and len(x.shape or ()) == 4)
_PART = op((ops.Slice, ops.Split), name="second")
_NEGATED = either(op(ops.Negative, _PART), op(ops.Multiply, _PART, constant(-1)))
_TURNED = op(ops.Concat, _NEGATED, op((ops.Slice, ops.Split), name="first"), name="turned")


@replacement(
    "fuse-rotary-embedding",
    op(ops.Add, op(ops.Multiply, _X, value("cos")), op(ops.Multiply, _TURNED, value("sin"))),
    group=FUSIONS,
    graph_condition=has(ops.Concat),
)
def fuse_rotary_embedding(b: Builder, match: Match) -> OutPort:
    """Replace x * cos + concat(-second half, first half) * sin by RotaryEmbedding."""
    x, size = match["x"], match["x"].dims[3]
    if (
        not isinstance(size, int)
        or size % 2
        or match["turned"].node.op_as(ops.Concat).axis % 4 != 3
    ):
        raise Decline("the halves are not of a fixed last axis")
    spans = [_span(match[name], x, size) for name in ("first", "second")]
    if spans != [range(size // 2), range(size // 2, size)]:
        raise Decline("the parts are not the two halves")
    tables = [match["cos"], match["sin"]]
    if any(t.shape is None or not 0 < t.rank <= 4 or t.dims[-1] != size for t in tables):
        raise Decline("there is no angle for each feature")
    shapes = [(1,) * (4 - table.rank) + table.dims for table in tables]
    if any(own == 1 and given != 1 for s in shapes for own, given in zip(x.dims, s, strict=True)):
        raise Decline("the angles enlarge the result")
    heads = next((axis for axis in (1, 2) if all(shape[axis] == 1 for shape in shapes)), None)
    if heads is None:
        raise Decline("the heads have angles of their own")
    halves = (_half(b, table) for table in tables)
    angles = [build.squeeze(b, build.unsqueeze(b, h, range(4 - h.rank)), [heads]) for h in halves]
    y = b.add(ops.RotaryEmbedding(), build.move_axis(b, x, heads, 1), *angles)
    return build.move_axis(b, y, 1, heads)


def _span(part: OutPort, x: OutPort, size: int) -> range | None:
    """Which of the last axis of `x` a part is."""
    node = part.node
    if node.sources[0] is not x:
        return None
    if isinstance(node.op, ops.Split):
        sizes = node.sources[1].ints() if node.op.axis % 4 == 3 else None
        return (sizes and range(sum(sizes[: part.index]), sum(sizes[: part.index + 1]))) or None
    start, stop, step, axes = (port.ints() for port in node.sources[1:])
    if not (start and stop and step == [1] and axes in ([3], [-1])):
        return None
    return range(size)[start[0] : stop[0]]


def _half(b: Builder, table: OutPort, steps: int = 0) -> OutPort:
    """The first half of the last axis, if the second is sure to be the same."""
    op, sources, last = table.node.op, table.node.sources, table.rank - 1
    if (tensor := table.constant) is not None:
        first, second = np.split(tensor.array(), 2, -1)
        if np.array_equal(first, second):
            return b.constant(first)
    elif isinstance(op, ops.Concat):
        if op.axis % table.rank == last and len(sources) == 2 and sources[0] is sources[1]:
            return sources[0]
    elif steps < _MAX_STEPS and sources and all(port.shape is not None for port in sources):
        if isinstance(op, ops.Elementwise):
            operands = (x if x.dims[-1:] in ((), (1,)) else _half(b, x, steps + 1) for x in sources)
            return b.add(op, *operands)
        if _keeps_last_axis(table):
            return b.add(op, _half(b, sources[0], steps + 1), *sources[1:])
    raise Decline("the two halves may have different angles")


def _keeps_last_axis(port: OutPort) -> bool:
    op, (x, *rest) = port.node.op, port.node.sources
    if isinstance(op, ops.Gather):
        return op.axis % x.rank < x.rank - 1
    if isinstance(op, ops.Transpose):
        return op.order[-1] == x.rank - 1
    if isinstance(op, ops.Unsqueeze | ops.Squeeze | ops.Slice):
        rank = max(x.rank, port.rank)
        return (axes := rest[-1].ints()) is not None and all(a % rank < rank - 1 for a in axes)
    return False
