"""Matrix products and determinants."""

import numpy as np

from graphport import Array, Builder, DType, Op, OutPort, Shape, ShapeError, TensorType
from graphport_ops import build, formulas
from graphport_ops.checks import (
    broadcast_shapes,
    merge,
    same_dtype,
    unknown_shape,
    widened,
    working_type,
)
from graphport_ops.loops import loop
from graphport_ops.operators.elementwise import Add, Multiply
from graphport_ops.operators.indexing import GatherElements
from graphport_ops.operators.reductions import ArgMax
from graphport_ops.operators.shaping import Broadcast, Transpose
from graphport_ops.terms import Term


class MatMul(Op):
    """NumPy's matmul. An input of rank 2 or more may have its last two axes swapped first."""

    transpose_a: bool = False
    transpose_b: bool = False

    def infer(self, a: OutPort, b: OutPort) -> TensorType:
        return TensorType(same_dtype(a, b), self.output_shape(a, b))

    def output_shape(self, a: OutPort, b: OutPort) -> Shape | None:
        if a.shape is None or b.shape is None:
            return None
        if not a.shape or not b.shape:
            raise ShapeError("it cannot multiply a scalar")
        *rows, inner_a = a.dims[-2:][:: -1 if self.transpose_a else 1]
        inner_b, *columns = b.dims[-2:][:: -1 if self.transpose_b else 1]
        merge(inner_a, inner_b, "the inner sizes")
        return (*(broadcast_shapes(a.dims[:-2], b.dims[:-2]) or ()), *rows, *columns)

    def evaluate(self, a: Array, b: Array) -> Array:
        a = a.swapaxes(-1, -2) if self.transpose_a and a.ndim > 1 else a
        b = b.swapaxes(-1, -2) if self.transpose_b and b.ndim > 1 else b
        return np.asarray(widened(a) @ widened(b))

    def decompose(self, b: Builder, x: OutPort, y: OutPort) -> OutPort | None:
        if not self.transpose_a and not self.transpose_b:
            return None
        x = _swap_last(b, x) if self.transpose_a else x
        return b.add(MatMul(), x, _swap_last(b, y) if self.transpose_b else y)


def _swap_last(b: Builder, x: OutPort) -> OutPort:
    if x.rank < 2:
        return x
    return b.add(Transpose(order=(*range(x.rank - 2), x.rank - 1, x.rank - 2)), x)


class Gemm(Op):
    """alpha * A @ B + beta * C, for matrices A and B. C is optional, and broadcasts."""

    transpose_a: bool = False
    transpose_b: bool = False
    alpha: float = 1.0
    beta: float = 1.0

    @property
    def _product(self) -> MatMul:
        return MatMul(transpose_a=self.transpose_a, transpose_b=self.transpose_b)

    def infer(self, a: OutPort, b: OutPort, c: OutPort | None = None) -> TensorType:
        if any(port.shape is not None and port.rank != 2 for port in (a, b)):
            raise ShapeError("it needs two matrices")
        shape = self._product.output_shape(a, b) or unknown_shape(2)
        broadcast_shapes(shape, c.shape if c else ())
        return TensorType(same_dtype(a, b, c), shape)

    def evaluate(self, a: Array, b: Array, c: Array | None = None) -> Array:
        product = self._product.evaluate(a, b)
        product = product if self.alpha == 1 else self.alpha * product
        return product if c is None else product + (c if self.beta == 1 else self.beta * c)

    def decompose(self, b: Builder, x: OutPort, y: OutPort, c: OutPort | None = None) -> OutPort:
        product = b.add(self._product, x, y)
        parts = [(product, self.alpha), *([(c, self.beta)] if c else [])]
        # Integers are scaled as floats, and only the sum is truncated.
        fractional = x.dtype.is_integer and any(factor % 1 for _, factor in parts)
        dtype = DType.f64 if fractional else x.dtype
        terms = []
        for part, factor in parts:
            term = build.cast(b, part, dtype)
            terms.append(term if factor == 1 else b.add(Multiply(), term, factor))
        return build.cast(b, b.add(Add(), *terms) if c else terms[0], x.dtype)


class Determinant(Op):
    """The determinant of each matrix in the last two axes."""

    def infer(self, x: OutPort) -> TensorType:
        if x.rank < 2:
            raise ShapeError("it needs a matrix")
        merge(x.dims[-2], x.dims[-1], "the rows and the columns of its matrix")
        return TensorType(x.dtype, x.dims[:-2])

    def evaluate(self, x: Array) -> Array:
        return np.asarray(np.linalg.det(widened(x)))

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        wide = Term(b, x).to(working_type(x))
        count, size = build.count(b, x, range(x.rank - 2)), wide.size(-1)
        ones = build.full(b, build.vector(b, count, 1, 1), 1, wide.port.dtype)
        carried = [wide.reshape(count, size, size).port, ones]
        product = Term(b, loop(b, size.port, carried, [], _eliminate)[1])
        return product.reshape(wide.shape(range(x.rank - 2))).to(x.dtype).port


def _eliminate(b: Builder, column: OutPort, matrices: OutPort, product: OutPort) -> list[OutPort]:
    """One step of Gaussian elimination, with the largest remaining element as the pivot."""
    x, at = Term(b, matrices), build.as_vector(b, column)
    row = x.size(1).count_up().along_axis(1, 3)
    best = (row >= column).select(abs(x.take(at, 2)), -1).apply(ArgMax(axis=1, keep_dims=True))
    order = row.equals(column).select(best, row.equals(best).select(column, row))
    x = x.apply(GatherElements(axis=1), order.apply(Broadcast(), x.shape()))
    pivot = x.take(at, 1).take(at, 2)
    factors = (row > column).select(x.take(at, 2) / formulas.safe_divisor(pivot), 0)
    signed = best.equals(column).select(pivot, -pivot)
    return [(x - factors * x.take(at, 1)).port, (signed * product).port]
