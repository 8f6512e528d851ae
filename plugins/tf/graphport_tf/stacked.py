"""Lists of tensors as plain tensors, with the items stacked along a new first axis.

TensorFlow need not know the shape of the items until the first is written. Until then a list of n
is an empty tensor [n,0,0,0], and a size that is still open later on is 0.
"""

import graphport_ops as ops
from graphport import Builder, DType, OutPort, Symbol, TensorType, UnsupportedError, dims
from graphport_ops import build

_UNWRITTEN = (0, 0, 0)


def is_unwritten(type: TensorType) -> bool:
    return type.shape is not None and type.shape[1:] == _UNWRITTEN


def new(b: Builder, count: OutPort | int, dtype: DType, item_shape: OutPort | None) -> OutPort:
    """A list of zeros. In `item_shape`, -1 stands for an open size or, alone, an open rank."""
    sizes = item_shape.elements if item_shape and item_shape.shape != () else None
    if item_shape and sizes is not None and all(dims.bounds(size)[0] >= 0 for size in sizes):
        return build.full(b, build.vector(b, count, item_shape), 0, dtype)
    return build.full(b, build.vector(b, count, *_UNWRITTEN), 0, dtype)


def length(b: Builder, items: OutPort) -> OutPort:
    if is_unwritten(items.type) and isinstance(items.node.op, ops.Broadcast):
        return b.add(ops.Gather(), items.node.in_port(1).source, 0)
    return build.size(b, items, 0)


def readable(b: Builder, items: OutPort, item_shape: OutPort | None = None) -> OutPort:
    """The list, for an operator that needs the shape of its items."""
    if is_unwritten(items.type):
        items = new(b, length(b, items), items.dtype, item_shape)
    if is_unwritten(items.type):
        cause = "it reads a list that has neither been written nor given an element shape"
        raise UnsupportedError(cause, "Export the model with the list's element_shape set.")
    return items


def blank(b: Builder, count: OutPort | int, like: TensorType) -> OutPort:
    """Zeros with `count` rows, otherwise of the given type, as far as its sizes are fixed."""
    if like.shape is None:
        raise UnsupportedError("the rank of a list's items is unknown")
    fixed = [0 if b.graph.resizable or isinstance(size, Symbol) else size for size in like.shape]
    return build.full(b, build.vector(b, count, *fixed[1:]), 0, like.dtype)


def fitted(b: Builder, items: OutPort, rows: OutPort) -> OutPort:
    """The list, with any open sizes taken from some stacked items that are about to join it."""
    if is_unwritten(items.type):
        sizes = build.vector(b, length(b, items), build.shape(b, rows, range(1, rows.rank)))
        return build.full(b, sizes, 0, rows.dtype)
    extra: list[OutPort | int] = [0] * items.rank
    for axis, (own, other) in enumerate(zip(items.dims, rows.dims, strict=True)):
        if axis and own != other and dims.may_equal(own, 0):
            is_open = b.add(ops.Equal(), build.size(b, items, axis), 0)
            extra[axis] = b.add(
                ops.Multiply(), build.cast(b, is_open, DType.i64), build.size(b, rows, axis)
            )
    if not any(extra):
        return items
    return b.add(ops.Pad(), items, [0] * items.rank, build.vector(b, *extra))


def at_least(b: Builder, items: OutPort, count: OutPort) -> OutPort:
    """The list, extended with zeros if it has fewer items."""
    lacking = b.add(ops.Subtract(), build.cast(b, count, DType.i64), length(b, items))
    extra = build.vector(b, b.add(ops.Maximum(), lacking, 0), *[0] * (items.rank - 1))
    return b.add(ops.Pad(), items, [0] * items.rank, extra)


def extended(b: Builder, items: OutPort, rows: OutPort) -> OutPort:
    return b.add(ops.Concat(axis=0), fitted(b, items, rows), rows)


def written(b: Builder, items: OutPort, indices: OutPort, rows: OutPort, *, grows: bool) -> OutPort:
    """The list with the stacked items put at a vector of indices."""
    items, indices = fitted(b, items, rows), build.cast(b, indices, DType.i64)
    if grows:
        highest = b.add(ops.ReduceMax(), build.vector(b, -1, indices), [0])
        items = at_least(b, items, b.add(ops.Add(), highest, 1))
    return b.add(ops.ScatterND(), items, build.unsqueeze(b, indices, [1]), rows)
