"""Poolings over regions of interest.

Inputs: data [N,C,H,W], and regions [count, 5] of (image, left, top, right, bottom). The corners
are pixels of the network's input, both inside the region; `scale` maps them to the data.
"""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from graphport import Array, Builder, Dim, ModelError, Op, OutPort, ShapeError, TensorType, limits
from graphport_ops import build
from graphport_ops.checks import merge, same_dtype
from graphport_ops.operators.elementwise import (
    Abs,
    Add,
    Ceiling,
    Divide,
    Equal,
    Floor,
    GreaterEqual,
    Less,
    LogicalAnd,
    Maximum,
    Multiply,
    Sign,
    Subtract,
)
from graphport_ops.operators.indexing import Gather
from graphport_ops.operators.matrices import MatMul
from graphport_ops.operators.movement import Concat
from graphport_ops.operators.reductions import ReduceSum
from graphport_ops.operators.shaping import Broadcast, Range, Transpose


def _pooled_type(x: OutPort, regions: OutPort, channels: Dim, size: Sequence[int]) -> TensorType:
    if x.rank != 4 or regions.rank != 2:
        raise ShapeError("it needs data of rank 4 and regions of rank 2")
    if len(size) != 2 or min(size) < 1:
        raise ModelError(f"it cannot pool to the size {list(size)}")
    merge(regions.dims[1], 5, "the numbers in a region and those needed")
    return TensorType(same_dtype(x, regions), (regions.dims[0], channels, *size))


def round_away(b: Builder, x: OutPort) -> OutPort:
    """Round to the nearest integer, and halves away from zero."""
    return b.add(Multiply(), b.add(Sign(), x), b.add(Floor(), b.add(Add(), b.add(Abs(), x), 0.5)))


class ROIPooling(Op):
    """The maximum in each cell of a grid over each region, or 0 for a cell outside the data."""

    size: Sequence[int]
    scale: float

    def infer(self, x: OutPort, regions: OutPort) -> TensorType:
        limits.require_backed(16 * math.prod(self.size), 0, "the corners of its cells")
        return _pooled_type(x, regions, x.dims[1], self.size)

    def evaluate(self, x: Array, regions: Array) -> Array:
        scaled = regions[:, 1:] * np.float32(self.scale)
        corners = np.trunc(scaled + np.copysign(0.5, scaled)).astype(np.int64).tolist()
        y = np.zeros((len(regions), x.shape[1], *self.size), x.dtype)
        for index, (left, top, right, bottom) in enumerate(corners):
            rows, columns = _cells(top, bottom, self.size[0]), _cells(left, right, self.size[1])
            for i, j in np.ndindex(*self.size):
                if (cell := x[int(regions[index, 0]), :, rows[i], columns[j]]).size:
                    y[index, :, i, j] = cell.max((1, 2))
        return y

    def decompose(self, b: Builder, x: OutPort, regions: OutPort) -> OutPort | None:
        """Make each cell a region of its own, which leaves a runtime nothing to round."""
        if tuple(self.size) == (1, 1):
            return None
        scaled = b.add(Multiply(), regions, [1, *[self.scale] * 4])
        scaled = build.unsqueeze(b, round_away(b, scaled), [1, 2])
        first, last = (build.slice_axis(b, scaled, 3, start, start + 2) for start in (1, 3))
        extent = b.add(Maximum(), b.add(Add(), b.add(Subtract(), last, first), 1), 1)
        step = _exact_quotient(b, extent, self.size[::-1])
        cells = np.moveaxis(np.indices(self.size, regions.dtype.numpy)[::-1], 0, -1)
        low = b.add(Add(), b.add(Floor(), b.add(Multiply(), step, cells)), first)
        high = b.add(Add(), b.add(Ceiling(), b.add(Multiply(), step, cells + 1)), first)
        image = b.add(Broadcast(), build.slice_axis(b, scaled, 3, 0, 1), [1, *self.size, 1])
        cut = b.add(Concat(axis=3), image, low, b.add(Subtract(), high, 1))
        y = b.add(ROIPooling(size=(1, 1), scale=1.0), x, build.reshape(b, cut, -1, 5))
        y = build.reshape(b, y, build.size(b, regions, 0), *self.size, build.size(b, x, 1))
        return b.add(Transpose(order=(0, 3, 1, 2)), y)


def _exact_quotient(b: Builder, x: OutPort, divisor: Sequence[int]) -> OutPort:
    """Divide by small integers, rounding once even where a runtime multiplies by the inverse.

    The leading bits of the quotient are taken off exactly, so only a small rest is divided.
    """
    leading = b.add(Floor(), b.add(Divide(), b.add(Multiply(), x, 1024), divisor))
    leading = b.add(Multiply(), leading, 1 / 1024)
    rest = b.add(Subtract(), x, b.add(Multiply(), leading, divisor))
    return b.add(Add(), leading, b.add(Divide(), rest, divisor))


def _cells(first: int, last: int, count: int) -> list[slice]:
    # In f32, where the last cell's end can round up to a pixel past the region.
    step = np.float32(max(last - first + 1, 1)) / np.float32(count)
    edges = np.arange(count + 1, dtype=np.float32) * step
    return [
        slice(max(first + math.floor(start), 0), max(first + math.ceil(stop), 0))
        for start, stop in pairwise(edges)
    ]


class PSROIPooling(Op):
    """The mean in each cell of a square grid over each region, each cell from its own channels.

    The data's channels are laid out as [channels, size, size].
    """

    channels: int
    size: int
    scale: float

    def infer(self, x: OutPort, regions: OutPort) -> TensorType:
        type = _pooled_type(x, regions, self.channels, (self.size, self.size))
        merge(x.dims[1], self.channels * self.size**2, "the channels given and those needed")
        return type

    def decompose(self, b: Builder, x: OutPort, regions: OutPort) -> OutPort:
        # Sums over cells are products with masks. The images count as one tall image.
        batch, height, width = (build.size(b, x, axis) for axis in (0, 2, 3))
        count, size = build.size(b, regions, 0), self.size
        rows, columns = self._mask(b, regions, 2, height), self._mask(b, regions, 1, width)
        images = build.cast(b, b.add(Range(), 0, batch, 1), x.dtype)
        own = b.add(Equal(), b.add(Gather(axis=1), regions, [0]), images)
        own = build.unsqueeze(b, build.cast(b, own, x.dtype), [2])
        tall = b.add(Multiply(), batch, height)
        rows = b.add(Multiply(), build.unsqueeze(b, rows, [2]), own)
        x = build.reshape(b, x, batch, self.channels, size, size, height, width)
        x = build.reshape(b, b.add(Transpose(order=(2, 0, 4, 1, 3, 5)), x), size, tall, -1)
        means = b.add(MatMul(), build.reshape(b, rows, size, count, tall), x)
        means = build.reshape(b, means, size, count, self.channels, size, width)
        columns = build.unsqueeze(b, b.add(Transpose(order=(1, 0, 2)), columns), [1])
        means = b.add(ReduceSum(), b.add(Multiply(), means, columns), [4])
        return b.add(Transpose(order=(1, 2, 0, 3)), means)

    def _mask(self, b: Builder, regions: OutPort, column: int, length: OutPort) -> OutPort:
        """Along one axis, each pixel's share in each cell's mean: [size, count, length]."""
        first, last = (
            round_away(b, b.add(Gather(axis=1), regions, [index])) for index in (column, column + 2)
        )
        start = b.add(Multiply(), first, self.scale)
        extent = b.add(Subtract(), b.add(Multiply(), b.add(Add(), last, 1), self.scale), start)
        step = _exact_quotient(b, b.add(Maximum(), extent, 0.1), [self.size])
        cells = np.arange(self.size, dtype=regions.dtype.numpy).reshape(-1, 1, 1)
        low, high = (b.add(Add(), b.add(Multiply(), step, n), start) for n in (cells, cells + 1))
        pixels = build.cast(b, b.add(Range(), 0, length, 1), regions.dtype)
        after = b.add(GreaterEqual(), pixels, b.add(Floor(), low))
        inside = b.add(LogicalAnd(), after, b.add(Less(), pixels, b.add(Ceiling(), high)))
        mask = build.cast(b, inside, regions.dtype)
        total = b.add(ReduceSum(keep_dims=True), mask, [2])
        return b.add(Divide(), mask, b.add(Maximum(), total, 1))
