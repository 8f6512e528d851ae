"""Operators that join, cut, pad and rearrange tensors."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from graphport import (
    Array,
    Arrays,
    AxisUse,
    Builder,
    Dim,
    DType,
    ModelError,
    Op,
    OutPort,
    ShapeError,
    Symbol,
    TensorType,
    UnsupportedError,
    dims,
)
from graphport_ops.checks import (
    as_ints,
    checked_size,
    current_dims,
    current_ints,
    merge,
    move_elements,
    normalize_axes,
    normalize_axis,
    require_one_of,
    same_dtype,
    same_rank,
    with_dim,
)

TO_THE_END = 2**31 - 1
"""A slice bound at least this large, or as far below zero, lies beyond any axis."""


class Concat(Op):
    axis: int

    def infer(self, *parts: OutPort) -> TensorType:
        dtype = same_dtype(*parts)
        shapes = [part.shape for part in parts if part.shape is not None]
        if not shapes:
            return TensorType(dtype, None)
        sizes = list(shapes[0])
        axis = normalize_axis(self.axis, len(sizes))
        for shape in shapes[1:]:
            if len(shape) != len(sizes):
                raise ShapeError("the ranks of its inputs differ")
            for i, size in enumerate(shape):
                what = f"the sizes of axis {i}"
                sizes[i] = sizes[i] + size if i == axis else merge(sizes[i], size, what)
        if len(shapes) < len(parts):
            sizes[axis] = Symbol()
        return TensorType(dtype, tuple(sizes))

    def evaluate(self, *parts: Array) -> Array:
        return np.concatenate(parts, self.axis)

    def infer_values(self, *parts: OutPort) -> Arrays | None:
        return move_elements(self, parts)

    def axis_use(self) -> AxisUse:
        return AxisUse(axis_attributes=("axis",))

    def literal_type(self, index: int, inputs: Sequence[OutPort | None]) -> DType | None:
        return next((port.dtype for port in inputs if port), None)


class Split(Op):
    """Inputs: data, and the size of each output along the axis."""

    axis: int

    def infer(self, x: OutPort, sizes: OutPort) -> list[TensorType]:
        listed = current_dims(sizes) or (sizes.value is not None and as_ints(sizes.value))
        if not listed:
            raise UnsupportedError("the number of its outputs is unknown")
        if x.shape is None:
            return [x.type] * len(listed)
        axis = normalize_axis(self.axis, x.rank)
        parts = [checked_size(size) for size in listed]
        merge(x.dims[axis], sum(parts), "the axis and the sum of the parts")
        return [TensorType(x.dtype, with_dim(x.dims, axis, size)) for size in parts]

    def evaluate(self, x: Array, sizes: Array) -> tuple[Array, ...]:
        return tuple(np.split(x, list(accumulate(as_ints(sizes)))[:-1], self.axis))

    def infer_values(self, x: OutPort, sizes: OutPort) -> Arrays | None:
        return move_elements(self, [x], [sizes])

    def axis_use(self) -> AxisUse:
        return AxisUse(data=(0,), axis_attributes=("axis",))


class Slice(Op):
    """Inputs: data, then the vectors start, stop, step and axes. Bounds work as in ONNX.

    That is as in Python, except that a backward slice which starts before the beginning starts at
    the first element.
    """

    def infer(
        self, x: OutPort, start: OutPort, stop: OutPort, step: OutPort, axes: OutPort
    ) -> TensorType:
        listed = current_ints(axes)
        if x.shape is None or listed is None:
            return same_rank(x)
        vectors = [current_dims(port) for port in (start, stop, step)]
        if any(vector is not None and len(vector) != len(listed) for vector in vectors):
            raise ModelError("its starts, ends, steps and axes differ in length")
        sizes = list(x.dims)
        for index, axis in enumerate(normalize_axes(listed, x.rank)):
            limits = [vector[index] for vector in vectors if vector is not None]
            sizes[axis] = _sliced_size(sizes[axis], *limits) if len(limits) == 3 else Symbol()
        return TensorType(x.dtype, tuple(sizes))

    def evaluate(self, x: Array, start: Array, stop: Array, step: Array, axes: Array) -> Array:
        index = [slice(None)] * x.ndim
        for axis, *limits in zip(*map(as_ints, (axes, start, stop, step)), strict=True):
            index[axis] = _python_slice(x.shape[axis], *limits)
        return x[tuple(index)] if index else x

    def infer_values(self, x: OutPort, *controls: OutPort) -> Arrays | None:
        return move_elements(self, [x], controls)

    def axis_use(self) -> AxisUse:
        return AxisUse(data=(0,), axis_inputs=(4,))


def _python_slice(size: int, start: int, stop: int, step: int) -> slice:
    return slice(max(start, -size), stop, step)


def _sliced_size(size: Dim, start: Dim, stop: Dim, step: Dim) -> Dim:
    if step == 0:
        raise ModelError("one of its steps is 0")
    unknown = Symbol(upper=dims.bounds(size)[1])
    if isinstance(step, Symbol):
        return unknown
    if isinstance(start, int) and isinstance(stop, int):
        lower, upper = dims.bounds(size)
        sizes = range(int(lower), int(upper) + 1) if upper - lower <= 1 else ()
        if len(lengths := {len(range(n)[_python_slice(n, start, stop, step)]) for n in sizes}) == 1:
            return lengths.pop()
        if (stop - start) * step <= 0 and (min(start, stop) >= 0 or max(start, stop) < 0 < step):
            return 0
    if step < 0:
        whole = start == -1 or dims.bounds(start)[0] >= TO_THE_END
        if not whole or dims.bounds(stop)[1] > -TO_THE_END:
            return unknown
        return (size - step - 1) // -step
    begin, end = _position(size, start), _position(size, stop)
    if begin is None or end is None:
        return unknown
    length = (
        dims.as_size(end - begin) if begin == 0 or end == size else dims.maximum(end - begin, 0)
    )
    return (length + step - 1) // step


def _position(size: Dim, bound: Dim) -> Dim | None:
    lower, upper = dims.bounds(bound)
    if lower >= 0:
        return size if lower >= TO_THE_END else dims.minimum(bound, size)
    if upper < 0:
        return 0 if upper <= -TO_THE_END else dims.maximum(size + bound, 0)
    return None


class Pad(Op):
    """Inputs: data, begin and end (a count per axis; negative crops), and an optional value."""

    mode: Literal["constant", "edge", "reflect", "symmetric", "wrap"] = "constant"

    def infer(
        self, x: OutPort, begin: OutPort, end: OutPort, value: OutPort | None = None
    ) -> TensorType:
        require_one_of("mode", self.mode, ("constant", "edge", "reflect", "symmetric", "wrap"))
        same_dtype(x, value)
        before, after = current_dims(begin), current_dims(end)
        if x.shape is None or before is None or after is None:
            return same_rank(x)
        if not len(before) == len(after) == x.rank:
            raise ShapeError(f"it has pads for {len(before)} axes, but its input has {x.rank}")
        sizes = zip(x.dims, before, after, strict=True)
        return TensorType(x.dtype, tuple(checked_size(size + a + b) for size, a, b in sizes))

    def evaluate(self, x: Array, begin: Array, end: Array, value: Array | None = None) -> Array:
        pads = list(zip(as_ints(begin), as_ints(end), strict=True))
        crops = [slice(max(-a, 0), b if b < 0 else None) for a, b in pads]
        # What is cropped beyond the data comes off the other side's padding.
        widths = [
            (max(a + min(n + b, 0), 0), max(b + min(n + a, 0), 0))
            for n, (a, b) in zip(x.shape, pads, strict=True)
        ]
        fill: dict[str, Any] = {}
        if value is not None and self.mode == "constant":
            fill["constant_values"] = value.reshape(())
        return np.pad(x[tuple(crops)], widths, self.mode, **fill) if pads else x

    def decompose(
        self, b: Builder, x: OutPort, begin: OutPort, end: OutPort, value: OutPort | None = None
    ) -> OutPort | None:
        from graphport_ops.terms import Term  # It is built on this module.

        if self.mode == "constant":
            return None
        y, known = Term(b, x), [port.ints() for port in (begin, end)]
        for axis in range(x.rank):
            if any(pads is None or pads[axis] for pads in known):
                before, after = (Term(b, port).to(DType.i64).take(axis) for port in (begin, end))
                size = y.size(axis) + before.at_most(0) + after.at_most(0)
                position = (y.size(axis) + before + after).count_up() - before.at_least(0)
                if self.mode == "edge":
                    position = position.at_least(0).at_most(size - 1)
                elif self.mode == "wrap":
                    position = position % size.at_least(1)
                else:
                    repeats = int(self.mode == "symmetric")
                    period = ((size + (repeats - 1)) * 2).at_least(1)
                    position = (position % period).at_most(period - repeats - position % period)
                y = y.take(position - before.at_most(0), axis)
        return y.port

    def axis_use(self) -> AxisUse:
        return AxisUse(data=(0,), per_axis_inputs=(1, 2))

    def literal_type(self, index: int, inputs: Sequence[OutPort | None]) -> DType | None:
        return inputs[0].dtype if index == 3 and inputs[0] else None


class _Blocks(Op):
    block_size: int
    mode: Literal["blocks_first", "depth_first"] = "blocks_first"
    """Whether the position in the block is the slower or the faster part of the channel index."""

    def _sizes(self, x: OutPort) -> tuple[Dim, ...]:
        require_one_of("mode", self.mode, ("blocks_first", "depth_first"))
        if self.block_size < 1:
            raise ModelError(f"its block size is {self.block_size}, but must be at least 1")
        if x.shape is not None and x.rank != 4:
            raise ShapeError("it needs an input of rank 4, laid out as [N,C,H,W]")
        return x.shape or (Symbol(), Symbol(), Symbol(), Symbol())

    @staticmethod
    def _divide(size: Dim, divisor: int, what: str) -> Dim:
        if isinstance(size, int) and size % divisor:
            raise ShapeError(f"the {what}, {size}, is not a multiple of {divisor}")
        return size // divisor


class DepthToSpace(_Blocks):
    """Move blocks of channels into the height and width of [N,C,H,W]."""

    def infer(self, x: OutPort) -> TensorType:
        (n, c, h, w), block = self._sizes(x), self.block_size
        channels = self._divide(c, block * block, "number of channels")
        return TensorType(x.dtype, (n, channels, h * block, w * block))

    def evaluate(self, x: Array) -> Array:
        (n, c, h, w), block = x.shape, self.block_size
        c //= block * block
        if self.mode == "blocks_first":
            moved = x.reshape(n, block, block, c, h, w).transpose(0, 3, 4, 1, 5, 2)
        else:
            moved = x.reshape(n, c, block, block, h, w).transpose(0, 1, 4, 2, 5, 3)
        return moved.reshape(n, c, h * block, w * block)


class SpaceToDepth(_Blocks):
    """The inverse of DepthToSpace."""

    def infer(self, x: OutPort) -> TensorType:
        (n, c, h, w), block = self._sizes(x), self.block_size
        height, width = self._divide(h, block, "height"), self._divide(w, block, "width")
        return TensorType(x.dtype, (n, c * block * block, height, width))

    def evaluate(self, x: Array) -> Array:
        (n, c, h, w), block = x.shape, self.block_size
        order = (0, 3, 5, 1, 2, 4) if self.mode == "blocks_first" else (0, 1, 3, 5, 2, 4)
        moved = x.reshape(n, c, h // block, block, w // block, block).transpose(order)
        return moved.reshape(n, c * block * block, h // block, w // block)
