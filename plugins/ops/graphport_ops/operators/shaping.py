"""Operators that read or change a shape, or make a tensor from one."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from graphport import (
    Array,
    Arrays,
    AxisUse,
    Dim,
    DType,
    ModelError,
    Op,
    OutPort,
    Shape,
    ShapeError,
    Symbol,
    TensorType,
    dims,
)
from graphport.dims import product
from graphport_ops.checks import (
    as_ints,
    broadcast_shapes,
    checked_size,
    current_dims,
    current_ints,
    move_elements,
    normalize_axes,
    same_dtype,
    same_rank,
    unknown_shape,
)


class ShapeOf(Op):
    """The shape as an i64 vector."""

    reads_shape = True

    def infer(self, x: OutPort) -> TensorType:
        return TensorType(DType.i64, (Symbol() if x.shape is None else x.rank,))

    def evaluate(self, x: Array) -> Array:
        return np.array(x.shape, np.int64)

    def infer_values(self, x: OutPort) -> Array:
        return np.array(x.dims, object)


class Reshape(Op):
    """Inputs: data, shape. One size may be -1, to be inferred."""

    special_zero: bool = False
    """Whether a size of 0 copies the input's size on that axis."""

    def infer(self, x: OutPort, shape: OutPort) -> TensorType:
        target = current_dims(shape)
        if target is None:
            return TensorType(x.dtype, None)
        if target.count(-1) > 1 or any(dims.bounds(size)[1] < -1 for size in target):
            raise ShapeError(f"{target} is not a valid shape to reshape to")
        sizes = [self._size(x.shape, axis, size) for axis, size in enumerate(target)]
        total = None if x.shape is None else product(x.shape)
        if -1 in sizes:
            sizes[sizes.index(-1)] = Symbol() if x.shape is None else _remaining(x.shape, sizes)
        if isinstance(total, int) and not dims.may_equal(total, product(sizes)):
            raise ShapeError(f"{total} elements do not fill the shape {target}")
        return TensorType(x.dtype, tuple(sizes))

    def _size(self, shape: Shape | None, axis: int, size: Dim) -> Dim:
        if isinstance(size, Symbol):
            return size if size.lower >= 0 else Symbol()
        if size != 0 or not self.special_zero:
            return size
        if shape is not None and axis >= len(shape):
            raise ShapeError(f"the 0 in its shape copies axis {axis}, which does not exist")
        return Symbol() if shape is None else shape[axis]

    def evaluate(self, x: Array, shape: Array) -> Array:
        target = enumerate(as_ints(shape))
        sizes = [x.shape[i] if n == 0 and self.special_zero else n for i, n in target]
        return x.reshape([cast(int, _remaining(x.shape, sizes)) if n == -1 else n for n in sizes])

    def infer_values(self, x: OutPort, shape: OutPort) -> Arrays | None:
        return move_elements(self, [x], [shape])


def _remaining(shape: Sequence[Dim], target: Sequence[Dim]) -> Dim:
    """What -1 stands for. Beside a 0, sizes of 0 are left out, as in TensorFlow and onnxruntime."""
    if 0 not in target:
        return product(shape) // product([size for size in target if size != -1])
    if not all(isinstance(size, int) for size in (*shape, *target)):
        return Symbol()
    return _remaining([n for n in shape if n], [n for n in target if n])


class Squeeze(Op):
    """Inputs: data, and the axes of size 1 to remove."""

    def infer(self, x: OutPort, axes: OutPort) -> TensorType:
        listed, count = current_ints(axes), axes.type.size
        if x.shape is None or count is None:
            return TensorType(x.dtype, None)
        if listed is None:
            return TensorType(x.dtype, unknown_shape(x.rank - count))
        removed = normalize_axes(listed, x.rank)
        for axis in removed:
            if not dims.may_equal(x.dims[axis], 1):
                raise ShapeError(f"axis {axis} has size {x.dims[axis]}, so it cannot be removed")
        return TensorType(x.dtype, tuple(d for i, d in enumerate(x.dims) if i not in removed))

    def evaluate(self, x: Array, axes: Array) -> Array:
        return x.squeeze(tuple(as_ints(axes)))

    def infer_values(self, x: OutPort, axes: OutPort) -> Arrays | None:
        return move_elements(self, [x], [axes])


class Unsqueeze(Op):
    """Inputs: data, and the axes of the output that are new."""

    def infer(self, x: OutPort, axes: OutPort) -> TensorType:
        listed, count = current_ints(axes), axes.type.size
        if x.shape is None or count is None:
            return TensorType(x.dtype, None)
        if listed is None:
            return TensorType(x.dtype, unknown_shape(x.rank + count))
        sizes = list(x.dims)
        for axis in sorted(normalize_axes(listed, x.rank + count)):
            sizes.insert(axis, 1)
        return TensorType(x.dtype, tuple(sizes))

    def evaluate(self, x: Array, axes: Array) -> Array:
        return np.expand_dims(x, tuple(as_ints(axes)))

    def infer_values(self, x: OutPort, axes: OutPort) -> Arrays | None:
        return move_elements(self, [x], [axes])


class Transpose(Op):
    """Axis i of the output is axis `order[i]` of the input."""

    order: Sequence[int]

    def infer(self, x: OutPort) -> TensorType:
        if sorted(self.order) != list(range(len(self.order))):
            raise ModelError(f"{list(self.order)} is not an order of axes")
        if x.shape is None:
            return TensorType(x.dtype, unknown_shape(len(self.order)))
        if x.rank != len(self.order):
            raise ShapeError(f"the order {list(self.order)} does not fit rank {x.rank}")
        return TensorType(x.dtype, tuple(x.dims[axis] for axis in self.order))

    def evaluate(self, x: Array) -> Array:
        return x.transpose(self.order)

    def infer_values(self, x: OutPort) -> Arrays | None:
        return move_elements(self, [x])


class Broadcast(Op):
    """Inputs: data, shape. Both are broadcast against each other, as in ONNX's Expand."""

    def infer(self, x: OutPort, shape: OutPort) -> TensorType:
        target = current_dims(shape)
        sizes = None if target is None else tuple(map(checked_size, target))
        return TensorType(x.dtype, broadcast_shapes(x.shape, sizes))

    def evaluate(self, x: Array, shape: Array) -> Array:
        return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(as_ints(shape))))

    def infer_values(self, x: OutPort, shape: OutPort) -> Arrays | None:
        return move_elements(self, [x], [shape])


class Tile(Op):
    """Inputs: data, and how often to repeat it along each axis."""

    def infer(self, x: OutPort, repeats: OutPort) -> TensorType:
        counts = current_dims(repeats)
        if x.shape is None or counts is None:
            return same_rank(x)
        if len(counts) != x.rank:
            raise ShapeError(f"it has {len(counts)} repeat counts for rank {x.rank}")
        pairs = zip(x.dims, counts, strict=True)
        return TensorType(x.dtype, tuple(size * checked_size(count) for size, count in pairs))

    def evaluate(self, x: Array, repeats: Array) -> Array:
        return np.tile(x, as_ints(repeats))

    def axis_use(self) -> AxisUse:
        return AxisUse(data=(0,), per_axis_inputs=(1,))


class Range(Op):
    """Inputs: the scalars start, stop and step."""

    def infer(self, start: OutPort, stop: OutPort, step: OutPort) -> TensorType:
        dtype = same_dtype(start, stop, step)
        first, last, stride = (port.current_value for port in (start, stop, step))
        length: Dim = Symbol()
        if first is not None and last is not None and stride is not None:
            length = _range_length(first, last, stride)
        elif dtype.is_integer and stride is not None and stride.item() > 0:
            begin, end, by = start.elements, stop.elements, int(stride.item())
            if begin is not None and end is not None:
                length = dims.maximum((end.item() - begin.item() + by - 1) // by, 0)
        return TensorType(dtype, (length,))

    def evaluate(self, start: Array, stop: Array, step: Array) -> Array:
        return np.asarray(start.item() + np.arange(_range_length(start, stop, step)) * step.item())

    def literal_type(self, index: int, inputs: Sequence[OutPort | None]) -> DType | None:
        return next((port.dtype for port in inputs if port), None)


def _range_length(start: Array, stop: Array, step: Array) -> int:
    if step.item() == 0:
        raise ModelError("its step is 0")
    if step.dtype.kind in "iu":
        return len(range(start.item(), stop.item(), step.item()))
    return max(math.ceil((float(stop.item()) - float(start.item())) / float(step.item())), 0)
