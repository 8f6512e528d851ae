"""Operators that read or write by index. Negative indices count from the end."""

from typing import Any, Literal

import numpy as np

from graphport import Array, Arrays, AxisUse, DType, Op, OutPort, ShapeError, Symbol, TensorType
from graphport_ops.checks import (
    move_elements,
    normalize_axis,
    require_integer,
    require_one_of,
    same_dtype,
)

Reduction = Literal["none", "sum", "prod", "min", "max"]
_REDUCERS: dict[str, Any] = {
    "none": None,
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
}


class Gather(Op):
    """Inputs: data, indices. The indices' axes take the place of `axis`."""

    axis: int = 0

    def infer(self, x: OutPort, indices: OutPort) -> TensorType:
        require_integer(indices, "indices")
        if x.shape is None or indices.shape is None:
            return TensorType(x.dtype, None)
        axis = normalize_axis(self.axis, x.rank)
        size, known = x.dims[axis], indices.current_value
        if isinstance(size, int) and known is not None:
            for index in known.reshape(-1).tolist():
                if not -size <= index < size:
                    raise ShapeError(f"index {index} is outside axis {axis}, of size {size}")
        return TensorType(x.dtype, (*x.dims[:axis], *indices.dims, *x.dims[axis + 1 :]))

    def evaluate(self, x: Array, indices: Array) -> Array:
        return np.asarray(x.take(indices.astype(np.int64), self.axis), x.dtype)

    def infer_values(self, x: OutPort, indices: OutPort) -> Arrays | None:
        return move_elements(self, [x], [indices])


def _along_axis(indices: Array, axis: int) -> tuple[Array, ...]:
    grid: list[Array] = list(np.indices(indices.shape, sparse=True))
    grid[axis] = indices
    return tuple(grid)


class GatherElements(Op):
    """Inputs: data, and indices of the same rank, which replace the coordinate on `axis`."""

    axis: int = 0

    def infer(self, x: OutPort, indices: OutPort) -> TensorType:
        require_integer(indices, "indices")
        if x.shape is not None and indices.shape is not None:
            normalize_axis(self.axis, x.rank)
            if x.rank != indices.rank:
                raise ShapeError("the ranks of its data and its indices differ")
        return TensorType(x.dtype, indices.shape)

    def evaluate(self, x: Array, indices: Array) -> Array:
        return np.asarray(x[_along_axis(indices, self.axis)])

    def axis_use(self) -> AxisUse:
        return AxisUse(axis_attributes=("axis",))


class GatherND(Op):
    """Inputs: data, and indices whose last axis holds coordinates after the batch axes."""

    batch_dims: int = 0

    def infer(self, x: OutPort, indices: OutPort) -> TensorType:
        require_integer(indices, "indices")
        if x.shape is None or indices.shape is None or isinstance(indices.dims[-1], Symbol):
            return TensorType(x.dtype, None)
        indexed = self.batch_dims + indices.dims[-1]
        if indexed > x.rank:
            raise ShapeError(f"it indexes {indexed} axes of rank {x.rank}")
        return TensorType(x.dtype, (*indices.dims[:-1], *x.dims[indexed:]))

    def evaluate(self, x: Array, indices: Array) -> Array:
        batches = np.indices(indices.shape[:-1], sparse=True)[: self.batch_dims]
        return np.asarray(x[(*batches, *np.moveaxis(indices, -1, 0))])


class _Scatter(Op):
    reduction: Reduction = "none"

    def infer(self, x: OutPort, indices: OutPort, updates: OutPort) -> TensorType:
        require_one_of("reduction", self.reduction, _REDUCERS)
        require_integer(indices, "indices")
        return TensorType(same_dtype(x, updates), x.shape)

    def _scatter(self, x: Array, index: tuple[Array, ...], updates: Array) -> Array:
        result = x.copy()
        if reducer := _REDUCERS[self.reduction]:
            reducer.at(result, index, updates)
        else:
            result[index] = updates
        return result


class ScatterND(_Scatter):
    """Inputs: data, indices as for GatherND, updates."""

    def evaluate(self, x: Array, indices: Array, updates: Array) -> Array:
        return self._scatter(x, tuple(np.moveaxis(indices, -1, 0)), updates)


class ScatterElements(_Scatter):
    """Inputs: data, indices as for GatherElements, updates."""

    axis: int = 0

    def evaluate(self, x: Array, indices: Array, updates: Array) -> Array:
        return self._scatter(x, _along_axis(indices, self.axis), updates)


class NonZero(Op):
    """The coordinates of the elements that are not zero, as [rank, count]."""

    def infer(self, x: OutPort) -> TensorType:
        known = x.current_value
        count = Symbol() if known is None else int(np.count_nonzero(known))
        return TensorType(DType.i64, (Symbol() if x.shape is None else max(x.rank, 1), count))

    def evaluate(self, x: Array) -> Array:
        return np.array(np.nonzero(np.atleast_1d(x)))
