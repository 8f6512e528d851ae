"""Convolutions."""

from collections.abc import Sequence

import numpy as np

from graphport import (
    Array,
    Builder,
    Dim,
    ModelError,
    OutPort,
    Shape,
    ShapeError,
    TensorType,
    UnsupportedError,
)
from graphport_ops import build
from graphport_ops.checks import checked_size, merge, same_dtype, widened
from graphport_ops.operators.movement import Pad
from graphport_ops.operators.windowed import Windowed, image_dims, patches, require_room
from graphport_ops.terms import Term

_MAX_RANK = 5
"""Runtimes commonly convolve over three spatial axes at most."""


def kernel_of(weights: OutPort) -> list[int]:
    kernel = [size for size in weights.dims[2:] if isinstance(size, int)]
    if weights.rank < 3:
        raise ShapeError("its weights need a rank of at least 3")
    if len(kernel) != weights.rank - 2:
        raise UnsupportedError("the size of its kernel is not fixed")
    return kernel


class Grouped(Windowed):
    """Base of convolutions. Inputs: data, weights, and an optional bias per output channel."""

    groups: int = 1

    def _check(self, weights: OutPort, bias: OutPort | None, channels: Dim) -> None:
        first = weights.dims[0]
        if self.groups < 1 or (isinstance(first, int) and first % self.groups):
            raise ModelError(f"{first} channels cannot form {self.groups} groups")
        if bias is not None and bias.shape is not None:
            if bias.rank != 1:
                raise ShapeError("its bias must be a vector")
            merge(bias.dims[0], channels, "the sizes of the bias and of the output channels")


def _add_bias(y: Array, bias: Array | None) -> Array:
    return y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2))


class Convolution(Grouped):
    """Weights are [out, in / groups, *kernel]."""

    def infer(self, x: OutPort, weights: OutPort, bias: OutPort | None = None) -> TensorType:
        return TensorType(same_dtype(x, weights, bias), self.output_shape(x, weights, bias))

    def output_shape(self, x: OutPort, weights: OutPort, bias: OutPort | None = None) -> Shape:
        kernel = kernel_of(weights)
        batch, channels, *sizes = image_dims(x, len(kernel))
        self._check(weights, bias, weights.dims[0])
        merge(channels, weights.dims[1] * self.groups, "the channels of the input and the weights")
        return (batch, weights.dims[0], *self._output_sizes(self.windows(kernel), sizes))

    def evaluate(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        rank = x.ndim - 2
        view = patches(widened(x), self.windows(weights.shape[2:], x.shape[2:]), 0)
        summed = ([1, *range(2 + rank, view.ndim)], list(range(1, weights.ndim)))
        groups = zip(np.split(view, self.groups, 1), np.split(weights, self.groups), strict=True)
        y = np.concatenate([np.tensordot(part, widened(w), summed) for part, w in groups], -1)
        return _add_bias(np.moveaxis(y, -1, 1), bias)

    def decompose(self, b: Builder, x: OutPort, weights: OutPort, *bias: OutPort) -> OutPort | None:
        if weights.rank <= _MAX_RANK:
            return None
        size, w = Term(b, x).size(2), self.windows(kernel_of(weights))[0]
        rows = w.starts(size, self.auto_pad) + w.taps
        rest = Term(b, weights).shape(range(3, weights.rank))
        merged = Term(b, weights).reshape(Term(b, weights).size(0), -1, rest)
        return _without_first_axis(self, Term(b, x), rows, merged, bias)


class ConvolutionTranspose(Grouped):
    """Weights are [in, out / groups, *kernel]. Pads are explicit, and crop the output."""

    output_padding: Sequence[int] = ()
    """Added to the end of each axis, before cropping."""

    def infer(self, x: OutPort, weights: OutPort, bias: OutPort | None = None) -> TensorType:
        kernel = kernel_of(weights)
        batch, channels, *sizes = image_dims(x, len(kernel))
        if self.auto_pad != "explicit":
            raise ModelError("a transposed convolution needs explicit pads")
        self._check(weights, bias, weights.dims[1] * self.groups)
        merge(channels, weights.dims[0], "the channels of the input and the weights")
        rows = zip(
            sizes, self.windows(kernel), self.output_padding or [0] * len(sizes), strict=True
        )
        grown = [(n - 1) * w.stride + w.extent + extra - w.begin - w.end for n, w, extra in rows]
        shape = (batch, weights.dims[1] * self.groups, *map(checked_size, grown))
        return TensorType(same_dtype(x, weights, bias), shape)

    def evaluate(self, x: Array, weights: Array, bias: Array | None = None) -> Array:
        x, weights = widened(x), widened(weights)
        axes = list(zip(x.shape[2:], self.windows(weights.shape[2:]), strict=True))
        extras = self.output_padding or [0] * len(axes)
        full = [(n - 1) * w.stride + w.extent + e for (n, w), e in zip(axes, extras, strict=True)]
        require_room(x, [len(x), *full])
        y = np.zeros((len(x), weights.shape[1] * self.groups, *full), x.dtype)
        grouped = x.reshape(len(x), self.groups, -1, *x.shape[2:])
        for tap in np.ndindex(*weights.shape[2:]):
            matrix = weights[(..., *tap)].reshape(self.groups, -1, weights.shape[1])
            spread = np.einsum("ngi...,gio->ngo...", grouped, matrix)
            where = [
                slice(k * w.dilation, k * w.dilation + (n - 1) * w.stride + 1, w.stride)
                for k, (n, w) in zip(tap, axes, strict=True)
            ]
            y[:, :, *where] += spread.reshape(*y.shape[:2], *x.shape[2:])
        crops = [slice(w.begin, n - w.end) for n, (_, w) in zip(full, axes, strict=True)]
        return _add_bias(y[:, :, *crops], bias)

    def decompose(self, b: Builder, x: OutPort, weights: OutPort, *bias: OutPort) -> OutPort | None:
        if weights.rank <= _MAX_RANK:
            return None
        size, w = Term(b, x).size(2), self.windows(kernel_of(weights))[0]
        extra = self.output_padding[0] if self.output_padding else 0
        count = (size - 1) * w.stride + (w.extent + extra - w.begin - w.end)
        # Only the taps that fall on a multiple of the stride meet a row of the input.
        reach = (count.count_up() + w.begin).unsqueeze([1]) - w.taps
        rows = reach / w.stride
        rows = (rows * w.stride).equals(reach).select(rows, -1)
        given = Term(b, weights)
        swapped = given.reshape(given.shape([0, 1, 2]), -1).transpose(0, 2, 1, 3)
        merged = swapped.reshape(-1, given.shape([1, *range(3, weights.rank)]))
        op = self.replace(output_padding=self.output_padding[1:])
        return _without_first_axis(op, Term(b, x), rows, merged, bias)


def _without_first_axis(
    op: Grouped, x: Term, rows: Term, weights: Term, bias: Sequence[OutPort]
) -> OutPort:
    """Convolve with the first spatial axis's positions in the batch, and its taps in the channels.

    `rows` is [positions, taps]: the row of the input that each tap reads, or none if it is outside.
    """
    b, rank = x.b, x.port.rank
    batch, channels, size, positions = x.size(0), x.size(1), x.size(2), rows.size(0)
    rest = x.shape(range(3, rank))
    padded = _as_rows(x, 3).apply(Pad(), [0] * 4, [0, 0, 1, 0])
    inside = (rows >= 0) & (rows < size)
    windows = padded.take(inside.select(rows, size), 2).transpose(0, 2, 1, 3, 4)
    images = windows.reshape(batch * positions, channels * rows.size(1), rest)

    per_axis = ("strides", "dilations", "pads_begin", "pads_end")
    op = op.replace(**{name: getattr(op, name)[1:] for name in per_axis})
    inputs = (images.port, weights.port, *bias)
    reduced = op.decompose(b, *inputs)
    y = Term(b, reduced if isinstance(reduced, OutPort) else b.add(op, *inputs))
    unfolded = _as_rows(y, 2)
    unfolded = unfolded.reshape(batch, positions, unfolded.shape([1, 2])).transpose(0, 2, 1, 3)
    return unfolded.reshape(batch, y.size(1), positions, y.shape(range(2, rank - 1))).port


def _as_rows(x: Term, first: int) -> Term:
    """With all axes from `first` on as one, which keeps the rank within what runtimes move."""
    return x.reshape(x.shape(range(first)), build.count(x.b, x.port, range(first, x.port.rank)))
