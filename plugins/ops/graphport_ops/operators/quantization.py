"""Quantized arithmetic."""

import math
from functools import reduce

import numpy as np

from graphport import (
    Array,
    AxisUse,
    Builder,
    Dim,
    DType,
    ModelError,
    Op,
    OutPort,
    ShapeError,
    Tensor,
    TensorType,
    dims,
)
from graphport_ops import build
from graphport_ops.checks import (
    merge,
    normalize_axis,
    require_integer,
    same_dtype,
    widened,
    with_dim,
)
from graphport_ops.operators.activations import Clamp
from graphport_ops.operators.convolution import Convolution, Grouped, kernel_of
from graphport_ops.operators.elementwise import Round, Widen
from graphport_ops.operators.matrices import MatMul
from graphport_ops.operators.reductions import ReduceMax, ReduceMin
from graphport_ops.operators.shaping import Reshape
from graphport_ops.terms import Term

_EXACT_IN_F32 = 2**24


class Affine(Op):
    """Base of Quantize and Dequantize. Inputs: data, scale, zero point.

    The last two are scalars, or vectors along `axis`, or have an entry for each block of
    `block_size` elements along `axis`.
    """

    axis: int = 1
    block_size: int = 0

    def axis_use(self) -> AxisUse | None:
        return None if self.block_size else AxisUse(data=(0,), axis_attributes=("axis",))

    def _check(self, x: OutPort, scale: OutPort) -> None:
        if not scale.dtype.is_float:
            raise ModelError(f"its scale must be a float, not {scale.dtype}")
        if self.block_size < 0:
            raise ModelError(f"its block size is {self.block_size}")
        if x.shape is None or scale.shape is None:
            return
        if self.block_size:
            axis = normalize_axis(self.axis, x.rank)
            blocks = (x.dims[axis] + self.block_size - 1) // self.block_size
            if scale.rank != x.rank:
                raise ShapeError("the scales of blocks need the rank of the data")
            for wanted, size in zip(with_dim(x.dims, axis, blocks), scale.dims, strict=True):
                merge(wanted, size, "the numbers of blocks and of scales")
        elif scale.type.size != 1:
            if scale.rank != 1:
                raise ShapeError("its scale must be a scalar or a vector")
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
            blocks = Term(b, x).size(self.axis).count_up() / self.block_size
            return Term(b, values).take(blocks, self.axis).port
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

    def steps(self, b: Builder, x: OutPort, scale: OutPort) -> OutPort:
        """round(x / scale), as f32."""
        x, scale = build.cast(b, x, DType.f32), build.cast(b, scale, DType.f32)
        return (Term(b, x) / self.spread(b, scale, x)).apply(Round()).port

    def levels(self, b: Builder, x: OutPort, scale: OutPort, zero_point: OutPort) -> OutPort:
        """The result, as f32."""
        zero = self.spread(b, build.cast(b, zero_point, DType.f32), x)
        least, greatest = zero_point.dtype.limits
        return (Term(b, self.steps(b, x, scale)) + zero).apply(Clamp(min=least, max=greatest)).port

    def decompose(self, b: Builder, x: OutPort, scale: OutPort, zero_point: OutPort) -> OutPort:
        return build.cast(b, self.levels(b, x, scale, zero_point), zero_point.dtype)


class Dequantize(Affine):
    """(x - zero point) * scale, in the scale's type. The zero point is optional."""

    @property
    def foldable(self) -> bool:
        # Folding would undo the quantization that the model's author chose.
        return False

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
        if self.block_size and x.constant is not None:
            return self._stored_blocks(b, x.constant, scale, zero_point)
        if zero_point and self.block_size and zero_point.dtype.bits == 4:
            zero_point = build.cast(b, zero_point, DType.i8)  # Runtimes cannot gather half bytes.
        zero = None if _is_zero(zero_point) else zero_point and self.spread(b, zero_point, x)
        return scaled(b, x, self.spread(b, scale, x), zero)

    def _stored_blocks(
        self, b: Builder, stored: Tensor, scale: OutPort, zero_point: OutPort | None
    ) -> OutPort:
        """With an axis for the blocks, scales broadcast, and runtimes keep the weights compact."""
        axis = self.axis % len(stored.shape)
        before, size, after = stored.shape[:axis], stored.shape[axis], stored.shape[axis + 1 :]
        block_size = max(min(self.block_size, size), 1)
        missing = -size % block_size
        whole = (*before, size + missing, *after)
        if missing:
            margins = [(0, missing * (index == axis)) for index in range(len(whole))]
            stored = Tensor.computed(stored.dtype, whole, lambda x: np.pad(x, margins), stored)
        blocked = [*before, whole[axis] // block_size, block_size, *after]
        steps = b.add(Reshape(), b.constant(stored), blocked)
        zero = zero_point and build.unsqueeze(b, zero_point, [axis + 1])
        values = scaled(b, steps, build.unsqueeze(b, scale, [axis + 1]), zero)
        values = b.add(Reshape(), values, list(whole))
        return build.slice_axis(b, values, axis, 0, size) if missing else values


def _is_zero(zero_point: OutPort | None) -> bool:
    return zero_point is None or (zero_point.value is not None and not zero_point.value.any())


def centered(b: Builder, x: OutPort, zero_point: OutPort | None, dtype: DType) -> OutPort:
    """x - zero point, as floats. Constants stay in their own types if those are smaller."""
    steps = b.add(Widen(to=dtype), x) if x.dtype.bits < dtype.bits else build.cast(b, x, dtype)
    if zero_point is None or _is_zero(zero_point):
        return steps
    return (Term(b, steps) - centered(b, zero_point, None, dtype)).port


def scaled(b: Builder, x: OutPort, scale: OutPort, zero_point: OutPort | None) -> OutPort:
    """(x - zero point) * scale, in the scale's type. The three broadcast."""
    # Half precision holds only the integers of 8 bits exactly.
    working = scale.dtype if x.dtype.bits <= 8 or scale.dtype.bits >= 32 else DType.f32
    product = Term(b, centered(b, x, zero_point, working)) * Term(b, scale).to(working)
    return product.to(scale.dtype).port


class DynamicQuantize(Op):
    """Quantize f32 to u8 over its range, widened to hold 0. Outputs: data, scale, zero point."""

    def infer(self, x: OutPort) -> list[TensorType]:
        return [TensorType(DType.u8, x.shape), TensorType(x.dtype, ()), TensorType(DType.u8, ())]

    def decompose(self, b: Builder, x: OutPort) -> list[OutPort]:
        axes = list(range(x.rank))
        least = Term(b, x).apply(ReduceMin(), axes).at_most(0)
        span = Term(b, x).apply(ReduceMax(), axes).at_least(0) - least
        scale = span.equals(0).select(255, span) / 255
        zero = ((0 - least) / scale).apply(Round()).apply(Clamp(min=0, max=255)).to(DType.u8)
        return [b.add(Quantize(), x, scale.port, zero.port), scale.port, zero.port]


class IntegerProduct(Op):
    """Base of sums of products of integers less their zero points, as i32.

    Inputs: the two operands, then their zero points.
    """

    def product(self) -> Op:
        """The same operator for floats."""
        raise NotImplementedError

    def terms(self, x: OutPort, y: OutPort) -> Dim:
        """How many products each sum has."""
        raise NotImplementedError

    def operands(self, b: Builder, *inputs: OutPort) -> list[OutPort]:
        """Each operand less its zero point, as f32."""
        raise NotImplementedError

    def _summed(self, x: Term, y: Term) -> Term:
        return x.apply(self.product(), y).apply(Round()).to(DType.i32)

    def decompose(self, b: Builder, *inputs: OutPort) -> OutPort:
        # Runtimes sum in f32. Taking long sums in hexadecimal digits keeps them exact.
        x, y = (Term(b, port) for port in self.operands(b, *inputs))
        if dims.bounds(self.terms(*inputs[:2]))[1] * 255 * 255 <= _EXACT_IN_F32:
            return self._summed(x, y).port
        parts = [
            self._summed(x_digit, y_digit) * (x_worth * y_worth)
            for x_worth, x_digit in _digits(x)
            for y_worth, y_digit in _digits(y)
        ]
        return reduce(Term.__add__, parts).port


def _digits(x: Term) -> list[tuple[int, Term]]:
    high = (x * (1 / 16)).floor()
    return [(16, high), (1, x - high * 16)]


class MatMulInteger(IntegerProduct):
    """(A - zero A) @ (B - zero B) as i32. Inputs: A, B and their zero points.

    A zero point that is a vector has an entry for each row of A, or each column of B.
    """

    def infer(self, a: OutPort, b: OutPort, a_zero: OutPort, b_zero: OutPort) -> TensorType:
        same_dtype(a, a_zero)
        same_dtype(b, b_zero)
        return TensorType(DType.i32, MatMul().output_shape(a, b))

    def product(self) -> Op:
        return MatMul()

    def terms(self, x: OutPort, y: OutPort) -> Dim:
        return y.dims[-2:][0]

    def operands(self, b: Builder, *inputs: OutPort) -> list[OutPort]:
        x, y, x_zero, y_zero = inputs
        if x_zero.rank == 1 and x.rank > 1:
            x_zero = build.unsqueeze(b, x_zero, [1])
        return [centered(b, x, x_zero, DType.f32), centered(b, y, y_zero, DType.f32)]


class ConvolutionInteger(Grouped, IntegerProduct):
    """A convolution of integers less their zero points, as i32. Inputs as for MatMulInteger."""

    def infer(self, x: OutPort, weights: OutPort, x_zero: OutPort, w_zero: OutPort) -> TensorType:
        same_dtype(x, x_zero)
        same_dtype(weights, w_zero)
        return TensorType(DType.i32, Convolution(**self.attributes).output_shape(x, weights))

    def product(self) -> Op:
        return Convolution(**self.attributes)

    def terms(self, x: OutPort, y: OutPort) -> Dim:
        return y.dims[1] * math.prod(kernel_of(y))

    def operands(self, b: Builder, *inputs: OutPort) -> list[OutPort]:
        x, weights, x_zero, w_zero = inputs
        w_zero = build.along_axis(b, w_zero, 0, weights.rank)
        return [centered(b, x, x_zero, DType.f32), centered(b, weights, w_zero, DType.f32)]
