"""Normalizations."""

from collections.abc import Sequence

import numpy as np

from graphport import Array, AxisUse, Builder, ModelError, Op, OutPort, ShapeError, TensorType
from graphport_ops import build
from graphport_ops.checks import (
    broadcast_shapes,
    merge,
    normalize_axes,
    normalize_axis,
    same_dtype,
    widened,
    working_type,
)
from graphport_ops.operators.elementwise import Add, Divide, Multiply, Power, Sqrt
from graphport_ops.operators.movement import Pad
from graphport_ops.operators.pooling import AvgPool
from graphport_ops.operators.reductions import ReduceMean
from graphport_ops.terms import Term


def _per_channel(x: OutPort, *vectors: OutPort) -> TensorType:
    if x.shape is not None and x.rank < 2:
        raise ShapeError("it needs an input laid out as [N,C,...]")
    for vector in vectors:
        if vector.shape is not None and vector.rank != 1:
            raise ShapeError("its parameters must be vectors")
        if x.shape is not None and vector.shape is not None:
            merge(x.dims[1], vector.dims[0], "the channels of the input and of the parameters")
    return TensorType(same_dtype(x, *vectors), x.shape)


def _channels(vector: Array, x: Array) -> Array:
    return widened(vector).reshape(-1, *[1] * (x.ndim - 2))


class BatchNorm(Op):
    """Inputs: data as [N,C,...], then the vectors scale, bias, mean and variance."""

    epsilon: float = 1e-5

    def infer(
        self, x: OutPort, scale: OutPort, bias: OutPort, mean: OutPort, variance: OutPort
    ) -> TensorType:
        return _per_channel(x, scale, bias, mean, variance)

    def evaluate(self, x: Array, *vectors: Array) -> Array:
        scale, bias, mean, variance = (_channels(vector, x) for vector in vectors)
        return np.asarray((x - mean) / np.sqrt(variance + self.epsilon) * scale + bias)

    def decompose(self, b: Builder, x: OutPort, *vectors: OutPort) -> OutPort:
        # In half precision, epsilon would vanish and the shift would lose its digits.
        wide = working_type(x)
        scale, bias, mean, variance = (Term(b, vector).to(wide) for vector in vectors)
        factor = scale / (variance + self.epsilon).apply(Sqrt())
        shift = bias - mean * factor
        scaled = Term(b, x).to(wide) * factor.along_axis(1, x.rank)
        return (scaled + shift.along_axis(1, x.rank)).to(x.dtype).port


class MVN(Op):
    """Subtract the mean over `axes`, and divide by sqrt(variance + epsilon)."""

    axes: Sequence[int]
    epsilon: float

    def infer(self, x: OutPort) -> TensorType:
        if x.shape is not None:
            normalize_axes(self.axes, x.rank)
        return x.type

    def evaluate(self, x: Array) -> Array:
        x, axes = widened(x), tuple(self.axes)
        deviation = np.sqrt(x.var(axes, keepdims=True) + self.epsilon)
        return np.asarray((x - x.mean(axes, keepdims=True)) / deviation)

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        mean = ReduceMean(keep_dims=True)
        wide = Term(b, x).widened()  # The squares would overflow half precision.
        centered = wide - wide.apply(mean, self.axes)
        variance = (centered * centered).apply(mean, self.axes)
        return (centered / (variance + self.epsilon).apply(Sqrt())).to(x.dtype).port

    def axis_use(self) -> AxisUse:
        return AxisUse(axis_attributes=("axes",))


class LayerNorm(Op):
    """Normalize over the axes from `axis` on. Inputs: data, scale and an optional bias."""

    axis: int = -1
    epsilon: float = 1e-5

    def infer(self, x: OutPort, scale: OutPort, bias: OutPort | None = None) -> TensorType:
        if x.shape is not None:
            normalize_axis(self.axis, x.rank)
        broadcast_shapes(x.shape, scale.shape, bias.shape if bias else ())
        return TensorType(same_dtype(x, scale, bias), x.shape)

    def _normalizer(self, rank: int) -> MVN:
        return MVN(axes=tuple(range(self.axis % rank, rank)), epsilon=self.epsilon)

    def evaluate(self, x: Array, scale: Array, bias: Array | None = None) -> Array:
        scaled: Array = self._normalizer(x.ndim).evaluate(x) * scale
        return scaled if bias is None else scaled + bias

    def decompose(
        self, b: Builder, x: OutPort, scale: OutPort, bias: OutPort | None = None
    ) -> OutPort:
        scaled = b.add(Multiply(), b.add(self._normalizer(x.rank), x), scale)
        return scaled if bias is None else b.add(Add(), scaled, bias)


class InstanceNorm(Op):
    """Normalize each channel of each [N,C,...] item. Inputs: data, the vectors scale and bias."""

    epsilon: float = 1e-5

    def infer(self, x: OutPort, scale: OutPort, bias: OutPort) -> TensorType:
        return _per_channel(x, scale, bias)

    def evaluate(self, x: Array, scale: Array, bias: Array) -> Array:
        layer = LayerNorm(axis=2, epsilon=self.epsilon)
        return layer.evaluate(x, _channels(scale, x), _channels(bias, x))

    def decompose(self, b: Builder, x: OutPort, scale: OutPort, bias: OutPort) -> OutPort:
        shaped = [build.along_axis(b, vector, 1, x.rank) for vector in (scale, bias)]
        return b.add(LayerNorm(axis=2, epsilon=self.epsilon), x, *shaped)


class LRN(Op):
    """x / (bias + alpha * mean of the squares of `size` channels) ** beta, on [N,C,...].

    An even window reaches one channel further up than down.
    """

    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    bias: float = 1.0

    def infer(self, x: OutPort) -> TensorType:
        if self.size < 1:
            raise ModelError(f"its size is {self.size}, but must be at least 1")
        return _per_channel(x)

    def evaluate(self, x: Array) -> Array:
        reach = [min(side, x.shape[1]) for side in ((self.size - 1) // 2, self.size // 2)]
        squares = np.pad(widened(x) ** 2, [(0, 0), reach, *[(0, 0)] * (x.ndim - 2)])
        windows = np.lib.stride_tricks.sliding_window_view(squares, sum(reach) + 1, 1)
        mean = windows.sum(-1) / self.size
        return np.asarray(x / (self.bias + self.alpha * mean) ** self.beta)

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        batch, channels = build.size(b, x, 0), build.size(b, x, 1)
        squares = build.reshape(b, b.add(Multiply(), x, x), batch, 1, channels, -1)
        padded = b.add(Pad(), squares, [0, 0, (self.size - 1) // 2, 0], [0, 0, self.size // 2, 0])
        mean = build.reshape(b, b.add(AvgPool(kernel=(self.size, 1)), padded), build.shape(b, x))
        base = b.add(Add(), b.add(Multiply(), mean, self.alpha), self.bias)
        return b.add(Divide(), x, b.add(Power(), base, self.beta))
