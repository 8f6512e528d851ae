"""Operators that read [N,C,...] data between its pixels."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Literal, NamedTuple, get_args

import numpy as np

from graphport import Array, Builder, DType, ModelError, Op, OutPort, ShapeError, TensorType
from graphport_ops import build
from graphport_ops.checks import (
    as_ints,
    checked_size,
    current_dims,
    length_of,
    merge,
    require_integer,
    require_one_of,
    same_dtype,
    widened,
    working_type,
)
from graphport_ops.formulas import cubic_filter
from graphport_ops.operators.convolution import Convolution, Grouped, kernel_of
from graphport_ops.operators.elementwise import Round
from graphport_ops.operators.interpolation import Mode
from graphport_ops.operators.movement import Concat
from graphport_ops.operators.reductions import ReduceMax, ReduceSum
from graphport_ops.terms import Term

Padding = Literal["zeros", "border", "reflection"]


class _Tap(NamedTuple):
    """Along one axis, a pixel that contributes to each sample."""

    position: Term
    weight: Term


def _taps(position: Term, mode: Mode) -> list[_Tap]:
    if mode == "nearest":
        return [_Tap(position.apply(Round()), position * 0 + 1)]
    low = position.floor()
    if mode == "linear":
        return [_Tap(low, 1 - (position - low)), _Tap(low + 1, position - low)]
    return [_Tap(low + i, cubic_filter(abs(position - low - i), -0.75)) for i in range(-1, 3)]


def _zero_outside(taps: Sequence[_Tap], size: Term) -> list[_Tap]:
    return [_Tap(at, ((at >= 0) & (at < size)).select(weight, 0)) for at, weight in taps]


def _weighted(x: Term, taps: Sequence[Sequence[_Tap]], image: Term | None = None) -> list[Term]:
    """Each combination of taps times its pixels, as [*samples, C]. Positions are clamped.

    The first axis of the samples is the batch, unless `image` says which one each reads.
    """
    rank = x.port.rank
    if image is None:
        image = x.size(0).count_up().along_axis(0, taps[0][0].position.port.rank)
    rows = x.transpose(0, *range(2, rank), 1)
    rows = rows.reshape(build.count(x.b, x.port, [0, *range(2, rank)]), x.size(1))
    terms = []
    for chosen in product(*taps):
        index = image
        for axis, (position, _) in enumerate(chosen, 2):
            last = (x.size(axis) - 1).to(position.port.dtype)
            index = index * x.size(axis) + position.at_least(0).at_most(last).to(DType.i64)
        weight = reduce(Term.__mul__, (tap.weight for tap in chosen))
        terms.append(rows.take(index) * weight.unsqueeze([-1]))
    return terms


class GridSample(Op):
    """Inputs: data, and a grid [N, *samples, axes] of positions from -1 to 1, last axis first."""

    mode: Mode = "linear"
    padding: Padding = "zeros"
    align_corners: bool = False

    def infer(self, x: OutPort, grid: OutPort) -> TensorType:
        require_one_of("mode", self.mode, get_args(Mode))
        require_one_of("padding", self.padding, get_args(Padding))
        if x.rank != grid.rank or not 3 <= x.rank <= 6:
            raise ShapeError("its data and its grid need the same rank, from 3 to 6")
        merge(grid.dims[-1], x.rank - 2, "the coordinates in its grid and the axes of its data")
        batch = merge(x.dims[0], grid.dims[0], "the batches of its data and its grid")
        return TensorType(x.dtype, (batch, x.dims[1], *grid.dims[1:-1]))

    def decompose(self, b: Builder, x: OutPort, grid: OutPort) -> OutPort:
        data, positions = (Term(b, port).to(working_type(x, grid)) for port in (x, grid))
        taps = [
            self._axis_taps(
                positions.take(x.rank - 1 - axis, -1), data.size(axis).to(data.port.dtype)
            )
            for axis in range(2, x.rank)
        ]
        total = reduce(Term.__add__, _weighted(data, taps))
        return total.transpose(0, x.rank - 1, *range(1, x.rank - 1)).to(x.dtype).port

    def _axis_taps(self, position: Term, size: Term) -> list[_Tap]:
        margin = 0 if self.align_corners else 0.5
        span = size - 1 if self.align_corners else size
        taps = _taps((position + 1) * span / 2 - margin, self.mode)
        if self.padding == "zeros":
            return _zero_outside(taps, size)
        if self.padding == "border":
            return taps
        period = (span * 2).at_least(1)
        return [
            _Tap(span - abs((at + margin) % period - span) - margin, weight) for at, weight in taps
        ]


class AffineGrid(Op):
    """A grid for GridSample. Inputs: matrices [N, axes, axes + 1], and the shape [N,C,...]."""

    align_corners: bool = False

    def infer(self, theta: OutPort, size: OutPort) -> TensorType:
        count = length_of(size, "sizes") - 2
        if count not in (2, 3):
            raise ModelError(f"it needs 4 or 5 sizes, not {count + 2}")
        if theta.rank != 3:
            raise ShapeError(f"it needs a batch of matrices, not {theta.type}")
        for given, needed in zip(theta.dims[1:], (count, count + 1), strict=True):
            merge(given, needed, "the sizes of its matrices and those needed")
        sizes = map(checked_size, (current_dims(size) or ())[2:])
        return TensorType(theta.dtype, (theta.dims[0], *sizes, count))

    def evaluate(self, theta: Array, size: Array) -> Array:
        lines = (
            np.linspace(-1, 1, n) if self.align_corners else (np.arange(n) * 2 + 1) / n - 1
            for n in as_ints(size)[2:]
        )
        points = np.meshgrid(*lines, indexing="ij")[::-1]
        homogeneous = np.stack([*points, np.ones_like(points[0])], -1)
        return np.asarray(np.einsum("nij,...j->n...i", widened(theta), homogeneous))

    def decompose(self, b: Builder, theta: OutPort, size: OutPort) -> OutPort:
        count = length_of(size, "sizes") - 2
        matrices = Term(b, theta).widened().unsqueeze(range(1, 1 + count))
        grid = matrices.take(count, -1)
        for axis in range(count):
            length = Term(b, size).take(2 + axis)
            index, span = (term.to(matrices.port.dtype) for term in (length.count_up(), length))
            if self.align_corners:
                position = index * 2 / (span - 1).at_least(1)
            else:
                position = (index * 2 + 1) / span
            grid += matrices.take(count - 1 - axis, -1) * (position - 1).along_axis(
                1 + axis, 2 + count
            )
        return grid.to(theta.dtype).port


class ROIAlign(Op):
    """Pool samples in each cell of a grid over each region, as ONNX defines.

    Inputs: data, regions [count, 4] of (left, top, right, bottom), and the image of each.
    """

    size: Sequence[int]
    scale: float = 1.0
    samples: int = 0
    """How many along each side of a cell; 0 means about one for each pixel."""
    mode: Literal["avg", "max"] = "avg"
    """`max` takes the greatest weighted pixel, not the greatest sample."""
    half_pixel: bool = True

    def infer(self, x: OutPort, regions: OutPort, images: OutPort) -> TensorType:
        require_integer(images, "image numbers")
        if (x.rank, regions.rank, images.rank) != (4, 2, 1):
            raise ShapeError("its data, regions and image numbers need the ranks 4, 2 and 1")
        if len(self.size) != 2 or min(self.size) < 1 or self.samples < 0:
            raise ModelError(f"it cannot pool {self.samples} samples to the size {list(self.size)}")
        merge(regions.dims[1], 4, "the numbers in a region and those needed")
        count = merge(regions.dims[0], images.dims[0], "the numbers of regions and of images")
        return TensorType(same_dtype(x, regions), (count, x.dims[1], *self.size))

    def decompose(self, b: Builder, x: OutPort, regions: OutPort, images: OutPort) -> OutPort:
        # Samples are laid out as [region, row, sample in the row, column, sample in the column].
        data, corners = (Term(b, port).to(working_type(x)) for port in (x, regions))
        corners = corners * self.scale - 0.5 * self.half_pixel
        (rows, down), (columns, across) = (self._axis_taps(data, corners, i) for i in range(2))
        image = Term(b, images).to(DType.i64).along_axis(0, 5)
        terms = _weighted(data, [rows, columns], image)
        count = (down * across).take(0, 4)
        if self.mode == "avg":
            pooled = reduce(Term.__add__, terms).apply(ReduceSum(), [2, 4]) / count.at_least(1)
        else:
            pooled = (count > 0).select(reduce(Term.at_least, terms).apply(ReduceMax(), [2, 4]), 0)
        return pooled.transpose(0, 3, 1, 2).to(x.dtype).port

    def _axis_taps(self, x: Term, corners: Term, axis: int) -> tuple[list[_Tap], Term]:
        """The taps for rows or for columns, and each region's number of samples in a cell."""
        dtype, cells = x.port.dtype, self.size[axis]
        start, stop = (corners.take(i - axis, 1).along_axis(0, 5) for i in (1, 3))
        step = (stop - start if self.half_pixel else (stop - start).at_least(1)) / cells
        count = step * 0 + self.samples if self.samples else step.ceil().at_least(0)
        most = Term(x.b, x.b.constant(self.samples))
        if not self.samples:
            most = count.reshape(-1).apply(Concat(axis=0), [1]).apply(ReduceMax(), [0])
        sample = most.to(DType.i64).count_up().to(dtype).along_axis(2 + 2 * axis, 5)
        cell = Term(x.b, x.b.constant(cells)).count_up().to(dtype).along_axis(1 + 2 * axis, 5)
        # A region that needs fewer samples than the others repeats its last one.
        within = (sample.at_most(count - 1) + 0.5) * step / count.at_least(1)
        position, size = step * cell + start + within, x.size(2 + axis).to(dtype)
        counts = (position >= -1) & (position <= size)
        if self.mode == "avg":
            counts = counts & (sample < count)
        taps = _taps(position.at_least(0).at_most(size - 1), "linear")
        return [_Tap(position, counts.select(weight, 0)) for position, weight in taps], count


class DeformableConvolution(Grouped):
    """A convolution whose taps are moved. Pads are explicit.

    Inputs: data, weights, offsets [N, offset_groups * taps * axes, *output], and optionally a
    factor for each tap [N, offset_groups * taps, *output].
    """

    offset_groups: int = 1

    def infer(
        self, x: OutPort, weights: OutPort, offsets: OutPort, mask: OutPort | None = None
    ) -> TensorType:
        plain = Convolution(**{k: v for k, v in self.attributes.items() if k != "offset_groups"})
        shape, channels = plain.output_shape(x, weights), x.dims[1]
        if self.offset_groups < 1 or (isinstance(channels, int) and channels % self.offset_groups):
            raise ModelError(f"{channels} channels cannot form {self.offset_groups} offset groups")
        taps = self.offset_groups * math.prod(kernel_of(weights))
        for port, count in ((offsets, taps * (x.rank - 2)), (mask, taps)):
            if port and port.rank != x.rank:
                raise ShapeError("its offsets and its mask need the rank of its data")
            for given, size in zip(
                port.dims if port else (), (shape[0], count, *shape[2:]), strict=False
            ):
                merge(given, size, "the sizes of its offsets or mask and those needed")
        return TensorType(same_dtype(x, weights, offsets, mask), shape)

    def decompose(
        self,
        b: Builder,
        x: OutPort,
        weights: OutPort,
        offsets: OutPort,
        mask: OutPort | None = None,
    ) -> OutPort:
        # Samples are laid out as [N * offset_groups, tap, *output].
        kernel, rank, dtype = kernel_of(weights), x.rank, working_type(x)
        data, moves = Term(b, x).to(dtype), Term(b, offsets).to(dtype)
        spatial, count = range(2, rank), math.prod(kernel)
        items, output = data.size(0) * self.offset_groups, moves.shape(spatial)
        grouped = data.reshape(items, data.size(1) / self.offset_groups, data.shape(spatial))
        moves = moves.reshape(items, count, len(kernel), output)
        taps, positions = [], np.indices(kernel).reshape(len(kernel), -1)
        for index, window in enumerate(self.windows(kernel)):
            first = Term(b, b.constant(positions[index] * window.dilation - window.begin))
            steps = output.take(index).count_up() * window.stride
            grid = first.along_axis(1, rank) + steps.along_axis(2 + index, rank)
            linear = _taps(moves.take(index, 2) + grid.to(dtype), "linear")
            taps.append(_zero_outside(linear, data.size(2 + index).to(dtype)))
        samples = reduce(Term.__add__, _weighted(grouped, taps))
        if mask:
            samples = samples * Term(b, mask).to(dtype).reshape(items, count, output, 1)
        samples = samples.transpose(0, rank, *range(1, rank))
        samples = samples.reshape(data.size(0), data.size(1) * count, output).to(x.dtype)
        matrix = build.reshape(b, weights, build.size(b, weights, 0), -1, *[1] * len(kernel))
        return b.add(Convolution(groups=self.groups), samples.port, matrix)
