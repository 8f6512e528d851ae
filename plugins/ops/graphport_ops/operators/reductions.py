"""Operators that reduce, accumulate or rank along axes."""

from typing import Any, ClassVar

import numpy as np

from graphport import Array, AxisUse, DType, Op, OutPort, ShapeError, Symbol, TensorType, dims
from graphport_ops.checks import (
    as_ints,
    checked_size,
    current_dims,
    current_ints,
    normalize_axes,
    normalize_axis,
    unknown_shape,
    widened,
    with_dim,
)


def _reduced(x: OutPort, axes: list[int], keep_dims: bool, dtype: DType) -> TensorType:
    if x.shape is None:
        return TensorType(dtype, None)
    gone = normalize_axes(axes, x.rank)
    sizes = (1 if i in gone else d for i, d in enumerate(x.dims) if keep_dims or i not in gone)
    return TensorType(dtype, tuple(sizes))


def _extremes(dtype: DType) -> tuple[float, float]:
    if dtype is DType.boolean:
        return False, True
    return dtype.limits if dtype.is_integer else (-np.inf, np.inf)


class Reduce(Op):
    """Base of reductions. Inputs: data, axes. With no axes, nothing is reduced."""

    keep_dims: bool = False

    def infer(self, x: OutPort, axes: OutPort) -> TensorType:
        listed, count = current_ints(axes), axes.type.size
        if listed is not None:
            return _reduced(x, listed, self.keep_dims, x.dtype)
        removed = 0 if self.keep_dims else count
        rank = None if x.shape is None or removed is None else x.rank - removed
        return TensorType(x.dtype, unknown_shape(rank))

    def evaluate(self, x: Array, axes: Array) -> Array:
        where = {"axis": tuple(as_ints(axes)), "keepdims": self.keep_dims}
        return np.asarray(self._reduce(widened(x), where))

    def _reduce(self, x: Array, where: dict[str, Any]) -> Any:
        raise NotImplementedError

    def axis_use(self) -> AxisUse:
        return AxisUse(data=(0,), axis_inputs=(1,), drops_axes=not self.keep_dims)


class ReduceSum(Reduce):
    def _reduce(self, x: Array, where: dict[str, Any]) -> Any:
        return x.sum(**where)


class ReduceMean(Reduce):
    def _reduce(self, x: Array, where: dict[str, Any]) -> Any:
        total = x.sum(**where)
        count = x.size // max(total.size, 1)
        return (total - np.fmod(total, count)) // count if x.dtype.kind in "iu" else total / count


class ReduceProd(Reduce):
    def _reduce(self, x: Array, where: dict[str, Any]) -> Any:
        return x.prod(**where)

    def infer_values(self, x: OutPort, axes: OutPort) -> Array | None:
        elements, listed = x.elements, current_ints(axes)
        if elements is None or listed is None:
            return None
        return np.asarray(elements.prod(tuple(listed), keepdims=self.keep_dims), object)


class ReduceMax(Reduce):
    """The greatest element; for booleans, whether any is true."""

    def _reduce(self, x: Array, where: dict[str, Any]) -> Any:
        return x.max(initial=_extremes(DType.of(x.dtype))[0], **where)


class ReduceMin(Reduce):
    """The least element; for booleans, whether all are true."""

    def _reduce(self, x: Array, where: dict[str, Any]) -> Any:
        return x.min(initial=_extremes(DType.of(x.dtype))[1], **where)


class ArgExtreme(Op):
    """Base of ArgMax and ArgMin, which give i64 indices."""

    axis: int
    keep_dims: bool = False
    last: bool = False
    """Whether the last of equal elements wins, rather than the first."""
    largest: ClassVar[bool]

    def infer(self, x: OutPort) -> TensorType:
        return _reduced(x, [self.axis], self.keep_dims, DType.i64)

    def evaluate(self, x: Array) -> Array:
        find = np.argmax if self.largest else np.argmin
        index = find(np.flip(x, self.axis) if self.last else x, self.axis, keepdims=self.keep_dims)
        return np.asarray(x.shape[self.axis] - 1 - index if self.last else index)

    def axis_use(self) -> AxisUse:
        return AxisUse(axis_attributes=("axis",), drops_axes=not self.keep_dims)


class ArgMax(ArgExtreme):
    largest = True


class ArgMin(ArgExtreme):
    largest = False


class TopK(Op):
    """Inputs: data, a scalar k. Outputs: sorted values, i64 indices. Ties go by lower index."""

    axis: int = -1
    largest: bool = True

    def infer(self, x: OutPort, k: OutPort) -> list[TensorType]:
        shape = x.shape
        if shape is not None:
            axis, count = normalize_axis(self.axis, x.rank), (current_dims(k) or [Symbol()])[0]
            if dims.bounds(count)[0] > dims.bounds(shape[axis])[1]:
                raise ShapeError(f"it asks for {count} of {shape[axis]} elements")
            shape = with_dim(shape, axis, checked_size(count))
        return [TensorType(x.dtype, shape), TensorType(DType.i64, shape)]

    def evaluate(self, x: Array, k: Array) -> tuple[Array, Array]:
        if self.largest:
            backwards = np.argsort(np.flip(x, self.axis), self.axis, kind="stable")
            order = x.shape[self.axis] - 1 - np.flip(backwards, self.axis)
        else:
            order = np.argsort(x, self.axis, kind="stable")
        indices = order.take(np.arange(k.item()), self.axis)
        return np.take_along_axis(x, indices, self.axis), indices

    def axis_use(self) -> AxisUse:
        return AxisUse(data=(0,), axis_attributes=("axis",))


class CumSum(Op):
    """Inputs: data, a scalar axis."""

    exclusive: bool = False
    reverse: bool = False

    def infer(self, x: OutPort, axis: OutPort) -> TensorType:
        if x.shape is not None:
            normalize_axes(current_ints(axis) or (), x.rank)
        return x.type

    def evaluate(self, x: Array, axis: Array) -> Array:
        step = -1 if self.reverse else 1
        rows = np.moveaxis(widened(x), axis.item(), 0)[::step]
        if self.exclusive:
            rows = np.concatenate([np.zeros_like(rows[:1]), rows[:-1]])
        return np.moveaxis(rows.cumsum(0)[::step], 0, axis.item())

    def axis_use(self) -> AxisUse:
        return AxisUse(data=(0,), axis_inputs=(1,))
