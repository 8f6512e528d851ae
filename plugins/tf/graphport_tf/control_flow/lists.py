"""Lists of tensors as plain tensors, with the items stacked along a new first axis.

TensorFlow need not know the shape of the items until the first is written. Until then a list of n
is an empty tensor [n,0,0,0], and a size that is still open later on is 0.
"""

import graphport_ops as ops
from graphport import Builder, Dim, DType, OutPort, Symbol, TensorType, UnsupportedError, dims
from graphport_ops import build
from graphport_ops.terms import Term

_UNWRITTEN = (0, 0, 0)
_ONE_SHAPE = "the items of a list must have one shape"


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
    if _was_just_written(items):
        return items
    extra: list[OutPort | int] = [0] * items.rank
    for axis, (own, other) in enumerate(zip(items.dims, rows.dims, strict=True)):
        if axis and own != other and dims.may_equal(own, 0):
            is_open = Term(b, items).size(axis).equals(0).to(DType.i64)
            extra[axis] = (is_open * build.size(b, rows, axis)).port
    if not any(extra):
        return items
    return b.add(ops.Pad(), items, [0] * items.rank, build.vector(b, *extra))


def _was_just_written(items: OutPort) -> bool:
    """If so, a size of 0 is that of its items, and not an open one."""
    return isinstance(items.node.op, ops.ScatterND | ops.Concat)


def at_least(b: Builder, items: OutPort, count: OutPort) -> OutPort:
    """The list, extended with zeros if it has fewer items."""
    lacking = b.add(ops.Subtract(), build.cast(b, count, DType.i64), length(b, items))
    extra = build.vector(b, b.add(ops.Maximum(), lacking, 0), *[0] * (items.rank - 1))
    return b.add(ops.Pad(), items, [0] * items.rank, extra)


def extended(b: Builder, items: OutPort, rows: OutPort) -> OutPort:
    return b.add(ops.Concat(axis=0), fitted(b, items, rows), rows)


def pushed(b: Builder, items: OutPort, item: OutPort) -> OutPort:
    rows = build.unsqueeze(b, item, [0])
    if is_unwritten(items.type) or items.dims[1:] == rows.dims[1:]:
        return extended(b, items, rows)
    # A Concat would skip an empty item, where a scatter compares its shape.
    return written(b, items, build.shape(b, items, [0]), rows, grows=True)


def written(
    b: Builder,
    items: OutPort,
    indices: OutPort,
    rows: OutPort,
    *,
    grows: bool,
    uniform: bool = False,
) -> OutPort:
    """The list with the stacked items put at a vector of indices.

    Unless they are known to be `uniform`, items that do not fit are refused or stop the run.
    """
    indices = build.cast(b, indices, DType.i64)
    if not is_unwritten(items.type):
        _require_fitting(items, rows)
        if not (uniform or _was_just_written(items)):
            indices = _unless_empty(b, indices, items, rows)
    items = fitted(b, items, rows)
    if grows:
        highest = b.add(ops.ReduceMax(), build.vector(b, -1, indices), [0])
        items = at_least(b, items, b.add(ops.Add(), highest, 1))
    return b.add(ops.ScatterND(), items, build.unsqueeze(b, indices, [1]), rows)


def _require_fitting(items: OutPort, rows: OutPort) -> None:
    """Where only the data can tell, runtimes compare the shapes themselves."""

    def fits(own: Dim, other: Dim) -> bool:
        if own == 0:  # What follows from an empty list is folded, and no runtime would see it.
            return other == 0 or not _was_just_written(items)
        return dims.may_equal(own, other)

    if items.rank != rows.rank or not all(map(fits, items.dims[1:], rows.dims[1:])):
        raise UnsupportedError(
            f"{_ONE_SHAPE}, but {rows.type} is written into {items.type}",
            "Pad the items to one shape, or fill the list in a loop and only concatenate it.",
        )


def _unless_empty(b: Builder, indices: OutPort, items: OutPort, rows: OutPort) -> OutPort:
    """Stop the run at an empty item: it would leave a size open, for the next to pad with zeros."""
    axes = [
        axis
        for axis, (own, other) in enumerate(zip(items.dims, rows.dims, strict=True))
        if axis and own != other and dims.may_equal(own, 0) and dims.may_equal(other, 0)
    ]
    if not axes:
        return indices
    empty = Term(b, build.count(b, rows, axes)).equals(0).to(DType.i64).unsqueeze([0, 1]).port
    return build.run_time_check(b, indices, empty, f"{b.name}: {_ONE_SHAPE}, which is not empty")
