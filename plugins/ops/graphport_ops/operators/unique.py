"""Finding the distinct slices of a tensor."""

import numpy as np

from graphport import Array, DType, Op, OutPort, Symbol, TensorType
from graphport_ops.checks import normalize_axis, with_dim


class Unique(Op):
    """The distinct slices along an axis, sorted or in the order in which they first occur.

    Further outputs, all i64: where each first occurs, which of them each slice is, and how often
    each occurs.
    """

    axis: int = 0
    sorted: bool = True

    def infer(self, x: OutPort) -> list[TensorType]:
        axis, count = normalize_axis(self.axis, x.rank), Symbol()
        vectors = (TensorType(DType.i64, (size,)) for size in (count, x.dims[axis], count))
        return [TensorType(x.dtype, with_dim(x.dims, axis, count)), *vectors]

    def evaluate(self, x: Array) -> tuple[Array, ...]:
        _, first, which, counts = np.unique(x, True, True, True, self.axis)
        order = np.arange(len(first)) if self.sorted else np.argsort(first)
        which = np.argsort(order)[which.reshape(-1)]
        return x.take(first[order], self.axis), first[order], which, counts[order]
