"""Convolutions."""

from collections.abc import Sequence

import numpy as np

from graphport import (
    Array,
    Dim,
    ModelError,
    OutPort,
    Shape,
    ShapeError,
    TensorType,
    UnsupportedError,
)
from graphport_ops.checks import checked_size, merge, same_dtype, widened
from graphport_ops.windows import Windowed, image_dims, patches, require_room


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
