"""Quantized arithmetic."""

import numpy as np

from graphport import Array, AxisUse, Builder, DType, ModelError, Op, OutPort, TensorType
from graphport_ops import build
from graphport_ops.activations import Clamp
from graphport_ops.checks import merge, normalize_axis, require_integer, same_dtype, widened
from graphport_ops.convolution import Convolution, Grouped
from graphport_ops.elementwise import (
    Add,
    Divide,
    Equal,
    Maximum,
    Minimum,
    Multiply,
    Round,
    Select,
    Subtract,
    Widen,
)
from graphport_ops.indexing import Gather
from graphport_ops.matrices import MatMul
from graphport_ops.reductions import ReduceMax, ReduceMin
from graphport_ops.shaping import Range


class Affine(Op):
    """Base of Quantize and Dequantize. Inputs: data, scale, zero point.

    The last two are scalars, or vectors along `axis`, or have an entry for each block of
    `block_size` elements along `axis`.
    """

    axis: int = 1
    block_size: int = 0

    @property
    def foldable(self) -> bool:
        # Folding would undo the quantization that the model's author chose.
        return False

    def axis_use(self) -> AxisUse | None:
        return None if self.block_size else AxisUse(data=(0,), axis_attributes=("axis",))

    def _check(self, x: OutPort, scale: OutPort) -> None:
        if not scale.dtype.is_float:
            raise ModelError(f"its scale must be a float, not {scale.dtype}")
        if x.shape is not None and scale.shape and scale.type.size != 1 and not self.block_size:
            size = x.dims[normalize_axis(self.axis, x.rank)]
            merge(size, scale.dims[0], "the axis and the number of scales")

    def _spread_array(self, values: Array, x: Array) -> Array:
        if self.block_size:
            return values.take(np.arange(x.shape[self.axis]) // self.block_size, self.axis)
        if values.size == 1:
            return values.reshape(())
        return values.reshape(-1, *[1] * (x.ndim - 1 - self.axis % x.ndim))

    def spread(self, b: Builder, values: OutPort, x: OutPort) -> OutPort:
        """The scale or the zero point, made to broadcast against the data."""
        if self.block_size:
            positions = b.add(Range(), 0, build.size(b, x, self.axis), 1)
            blocks = b.add(Divide(), positions, self.block_size)
            return b.add(Gather(axis=self.axis), values, blocks)
        if values.type.size == 1:
            return build.as_scalar(b, values)
        return build.along_axis(b, values, self.axis, x.rank)


class Quantize(Affine):
    """round(x / scale) + zero point, saturated to the zero point's type. Halves go to even."""

    def infer(self, x: OutPort, scale: OutPort, zero_point: OutPort) -> TensorType:
        self._check(x, scale)
        same_dtype(x, scale)
        require_integer(zero_point, "zero points")
        return TensorType(zero_point.dtype, x.shape)

    def evaluate(self, x: Array, scale: Array, zero_point: Array) -> Array:
        steps = np.rint(widened(x) / self._spread_array(widened(scale), x))
        shifted = steps + self._spread_array(zero_point.astype(np.int32), x)
        return np.asarray(np.clip(shifted, *DType.of(zero_point.dtype).limits))

    def decompose(self, b: Builder, x: OutPort, scale: OutPort, zero_point: OutPort) -> OutPort:
        x, scale, zero = (build.cast(b, port, DType.f32) for port in (x, scale, zero_point))
        steps = b.add(Round(), b.add(Divide(), x, self.spread(b, scale, x)))
        shifted = b.add(Add(), steps, self.spread(b, zero, x))
        least, greatest = zero_point.dtype.limits
        return build.cast(b, b.add(Clamp(min=least, max=greatest), shifted), zero_point.dtype)


class Dequantize(Affine):
    """(x - zero point) * scale, in the scale's type. The zero point is optional."""

    def infer(self, x: OutPort, scale: OutPort, zero_point: OutPort | None = None) -> TensorType:
        self._check(x, scale)
        same_dtype(x, zero_point)
        return TensorType(scale.dtype, x.shape)

    def evaluate(self, x: Array, scale: Array, zero_point: Array | None = None) -> Array:
        steps = x.astype(np.int64)
        if zero_point is not None:
            steps = steps - self._spread_array(zero_point.astype(np.int64), x)
        return np.asarray(steps.astype(np.float32) * self._spread_array(widened(scale), x))

    def decompose(
        self, b: Builder, x: OutPort, scale: OutPort, zero_point: OutPort | None = None
    ) -> OutPort:
        zero = zero_point and self.spread(b, zero_point, x)
        return b.add(Multiply(), _centered(b, x, zero, scale.dtype), self.spread(b, scale, x))


def _centered(b: Builder, x: OutPort, zero_point: OutPort | None, dtype: DType) -> OutPort:
    steps = b.add(Widen(to=dtype), x)
    known = zero_point.value if zero_point else None
    if zero_point is None or (known is not None and not known.any()):
        return steps
    return b.add(Subtract(), steps, b.add(Widen(to=dtype), zero_point))


class DynamicQuantize(Op):
    """Quantize f32 to u8 over its range, widened to hold 0. Outputs: data, scale, zero point."""

    def infer(self, x: OutPort) -> list[TensorType]:
        return [TensorType(DType.u8, x.shape), TensorType(x.dtype, ()), TensorType(DType.u8, ())]

    def decompose(self, b: Builder, x: OutPort) -> list[OutPort]:
        axes = list(range(x.rank))
        least = b.add(Minimum(), b.add(ReduceMin(), x, axes), 0)
        span = b.add(Subtract(), b.add(Maximum(), b.add(ReduceMax(), x, axes), 0), least)
        scale = b.add(Select(), b.add(Equal(), span, 0), 1, b.add(Divide(), span, 255))
        zero = b.add(Round(), b.add(Divide(), b.add(Subtract(), 0, least), scale))
        zero_point = build.cast(b, b.add(Clamp(min=0, max=255), zero), DType.u8)
        return [b.add(Quantize(), x, scale, zero_point), scale, zero_point]


class MatMulInteger(Op):
    """(A - zero A) @ (B - zero B) as i32. Inputs: A, B and their zero points.

    A zero point that is a vector has an entry for each row of A, or each column of B.
    """

    def infer(self, a: OutPort, b: OutPort, a_zero: OutPort, b_zero: OutPort) -> TensorType:
        same_dtype(a, a_zero)
        same_dtype(b, b_zero)
        return TensorType(DType.i32, MatMul().output_shape(a, b))

    def decompose(
        self, b: Builder, x: OutPort, y: OutPort, x_zero: OutPort, y_zero: OutPort
    ) -> OutPort:
        if x_zero.rank == 1 and x.rank > 1:
            x_zero = build.unsqueeze(b, x_zero, [1])
        operands = _centered(b, x, x_zero, DType.f32), _centered(b, y, y_zero, DType.f32)
        return build.cast(b, b.add(MatMul(), *operands), DType.i32)


class ConvolutionInteger(Grouped):
    """A convolution of integers less their zero points, as i32. Inputs as for MatMulInteger."""

    def infer(self, x: OutPort, weights: OutPort, x_zero: OutPort, w_zero: OutPort) -> TensorType:
        same_dtype(x, x_zero)
        same_dtype(weights, w_zero)
        return TensorType(DType.i32, Convolution(**self.attributes).output_shape(x, weights))

    def decompose(
        self, b: Builder, x: OutPort, weights: OutPort, x_zero: OutPort, w_zero: OutPort
    ) -> OutPort:
        w_zero = build.along_axis(b, w_zero, 0, weights.rank)
        operands = _centered(b, x, x_zero, DType.f32), _centered(b, weights, w_zero, DType.f32)
        total = b.add(Convolution(**self.attributes), *operands)
        return build.cast(b, b.add(Round(), total), DType.i32)
