"""Operators that move elements. A Gather with fixed indices stands in for most odd forms."""

from itertools import pairwise

import numpy as np

import graphport_ops as ops
from graphport import Array, Builder, DType, Op, OutPort
from graphport_openvino.old.operators import GatherFromStart
from graphport_openvino.old.queries import ints, number, resizable, sizes
from graphport_openvino.old.rewrites import REWRITES
from graphport_openvino.old.rewrites.arithmetic import with_rank
from graphport_openvino.old.workarounds.guards import zero_unless
from graphport_ops import build
from graphport_ops.terms import Term

_EXACT_IN_F32 = 1 << 24


def take(b: Builder, x: OutPort, axis: int, indices: Array) -> OutPort:
    if np.array_equal(indices, np.arange(sizes(x)[axis])):
        return x
    return b.add(ops.Gather(axis=axis), x, indices)


@REWRITES.add(ops.Gather)
def gather(b: Builder, op: ops.Gather, x: OutPort, indices: OutPort) -> OutPort | None:
    size = sizes(x)[op.axis]
    if resizable(x) and x.current_value is None and not x.constant:
        if indices.constant and indices.rank == 0 and (index := ints(indices)[0]) < 0:
            row = build.slice_axis(b, x, op.axis, index, index + 1 or build.END)
            return build.squeeze(b, row, [op.axis])
        return None
    if (known := indices.value) is not None:
        return b.add(op, x, known % size) if known.min(initial=0) < 0 else None
    if size > _EXACT_IN_F32:
        return None
    places = build.cast(b, indices, DType.f32)
    is_negative = b.add(ops.Clamp(min=0, max=1), b.add(ops.Negative(), places))
    places = b.add(ops.Add(), places, b.add(ops.Multiply(), is_negative, size))
    return b.add(GatherFromStart(axis=op.axis), x, build.cast(b, places, DType.i32))


@REWRITES.add(ops.ScatterND)
def index_check(
    b: Builder, op: Op, x: OutPort, indices: OutPort, updates: OutPort
) -> OutPort | None:
    """A scatter of zeros into one zero does nothing but fail on a bad index, as a guard does."""
    if x.dtype is not DType.f32 or (x.dims, number(x), number(updates)) != ((1,), 0, 0):
        return None
    beyond = abs(Term(b, indices).to(DType.f32) + 0.5) - 0.5  # 0 and -1 are valid.
    return zero_unless(beyond).reshape(1).port


@REWRITES.add(ops.Slice)
def slice_(b: Builder, op: Op, x: OutPort, *bounds: OutPort) -> OutPort | None:
    if resizable(x) or not all(port.constant for port in bounds):
        return None
    for start, stop, step, axis in zip(*map(ints, bounds), strict=True):
        x = take(b, x, axis, np.arange(sizes(x)[axis])[start:stop:step])
    return x


@REWRITES.add(ops.Transpose)
def transpose(b: Builder, op: ops.Transpose, x: OutPort) -> OutPort | None:
    """The first axis moves last in a step of its own, which 2021.4 must not merge with the rest."""
    rotation = [*range(1, x.rank), 0]
    if not 2 < x.rank < 6 or op.order[-1] != 0 or list(op.order) == rotation:
        return None
    rotated = b.add(ops.Barrier(), b.add(ops.Transpose(order=rotation), x))
    return b.add(ops.Transpose(order=[rotation.index(axis) for axis in op.order]), rotated)


@REWRITES.add(ops.Split)
def split(b: Builder, op: ops.Split, x: OutPort, parts: OutPort) -> list[OutPort] | None:
    """The layer's outputs are views, which some of the layers after it misread."""
    if not parts.constant:
        return None
    edges = np.cumsum([0, *ints(parts)]).tolist()
    return [build.slice_axis(b, x, op.axis, *pair) for pair in pairwise(edges)]


@REWRITES.add(ops.Reshape)
def to_scalar(b: Builder, op: Op, x: OutPort, shape: OutPort) -> OutPort | None:
    return build.squeeze(b, x, range(x.rank)) if shape.type.size == 0 else None


@REWRITES.add(ops.Concat)
def concat(b: Builder, op: ops.Concat, *parts: OutPort) -> OutPort | None:
    filled = [part for part in parts if part.type.size]
    return b.add(op, *filled) if 0 < len(filled) < len(parts) else None


@REWRITES.add(ops.Pad)
def pad(
    b: Builder, op: ops.Pad, x: OutPort, begin: OutPort, end: OutPort, *value: OutPort
) -> OutPort | None:
    if not (begin.constant and end.constant):
        return None
    before, after = ints(begin), ints(end)
    if min(*before, *after) < 0:
        for axis, (first, last) in enumerate(zip(before, after, strict=True)):
            if min(first, last) < 0:
                x = build.slice_axis(b, x, axis, max(-first, 0), last if last < 0 else build.END)
        return b.add(op, x, np.maximum(before, 0), np.maximum(after, 0), *value)
    if resizable(x):
        return None
    if op.mode == "constant":
        fill = number(value[0]) if value else None
        if fill is None or np.isfinite(fill) or x.dtype is not DType.f32:
            return None
        widths = list(zip(before, after, strict=True))
        inside = [size if any(pair) else 1 for size, pair in zip(sizes(x), widths, strict=True)]
        border = np.pad(np.zeros(inside, np.float32), widths, constant_values=fill)
        return b.add(ops.Add(), b.add(op, x, begin, end), border)
    for axis, pair in enumerate(zip(before, after, strict=True)):
        x = take(b, x, axis, np.pad(np.arange(sizes(x)[axis]), pair, op.mode))
    return x


@REWRITES.add(ops.Tile)
def tile(b: Builder, op: Op, x: OutPort, repeats: OutPort) -> OutPort | None:
    counts = {axis: n for axis, n in enumerate(repeats.ints() or ()) if n != 1}
    floats = x.dtype is DType.f32
    if not repeats.constant or (floats and len(counts) == 1):
        return None
    for axis, count in counts.items():
        if floats:
            x = b.add(op, x, [count if other == axis else 1 for other in range(x.rank)])
        elif resizable(x):
            x = b.add(ops.Concat(axis=axis), *[x] * count)
        else:  # The layer would pass integers through f32.
            x = take(b, x, axis, np.tile(np.arange(sizes(x)[axis]), count))
    return x


@REWRITES.add(ops.Broadcast)
def broadcast(b: Builder, op: Op, x: OutPort, shape: OutPort) -> OutPort | None:
    if not shape.constant:
        return None
    wanted = np.broadcast_shapes(sizes(x), ints(shape))
    x = with_rank(b, x, len(wanted))
    pairs = zip(wanted, sizes(x), strict=True)
    return b.add(ops.Tile(), x, b.constant([new if old == 1 else 1 for new, old in pairs]))


@REWRITES.add(ops.DepthToSpace)
def depth_to_space(b: Builder, op: ops.DepthToSpace, x: OutPort) -> OutPort:
    block, (batch, height, width) = op.block_size, (build.shape(b, x, [i]) for i in (0, 2, 3))
    channels = sizes(x)[1] // block**2
    if op.mode == "blocks_first":
        depth, order = (block, block, channels), (0, 3, 4, 1, 5, 2)
    else:
        depth, order = (channels, block, block), (0, 1, 4, 2, 5, 3)
    moved = b.add(ops.Transpose(order=order), build.reshape(b, x, batch, *depth, height, width))
    grown = (b.add(ops.Multiply(), size, block) for size in (height, width))
    return build.reshape(b, moved, batch, channels, *grown)


@REWRITES.add(ops.SpaceToDepth)
def space_to_depth(b: Builder, op: ops.SpaceToDepth, x: OutPort) -> OutPort:
    block, batch, channels = op.block_size, build.shape(b, x, [0]), sizes(x)[1]
    height, width = (b.add(ops.Divide(), build.shape(b, x, [i]), block) for i in (2, 3))
    order = (0, 3, 5, 1, 2, 4) if op.mode == "blocks_first" else (0, 1, 3, 5, 2, 4)
    blocks = build.reshape(b, x, batch, channels, height, block, width, block)
    moved = b.add(ops.Transpose(order=order), blocks)
    return build.reshape(b, moved, batch, channels * block**2, height, width)
