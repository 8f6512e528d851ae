"""Operators that read or change shapes."""

import graphport_ops as ops
from graphport import Builder, ModelError, OutPort, UnsupportedError, dims, extractor
from graphport_onnx.extractors.common import Ints
from graphport_ops import build


@extractor("Shape")
def shape_of(b: Builder, x: OutPort, *, start: int = 0, end: int | None = None) -> OutPort:
    whole = build.shape(b, x)
    if start == 0 and end is None:
        return whole
    return build.slice_axis(b, whole, 0, start, build.END if end is None else end)


@extractor("Size")
def size(b: Builder, x: OutPort) -> OutPort:
    return build.count(b, x)


@extractor("Reshape")
def reshape_1(b: Builder, x: OutPort, *, shape: Ints) -> OutPort:
    return reshape(b, x, b.constant(shape))


@extractor("Reshape", since=5)
def reshape(b: Builder, x: OutPort, shape: OutPort, *, allowzero: int = 0) -> OutPort:
    return b.add(ops.Reshape(special_zero=not allowzero), x, build.index_vector(b, shape))


@extractor("Flatten")
def flatten(b: Builder, x: OutPort, *, axis: int = 1) -> OutPort:
    if axis == 0:
        return b.add(ops.Reshape(), x, [1, -1])
    if axis == 1 and x.shape is None:
        return b.add(ops.Reshape(special_zero=True), x, [0, -1])
    if not -x.rank <= axis <= x.rank:
        raise ModelError(f"axis {axis} does not exist in rank {x.rank}")
    axes = range(x.rank)
    return build.reshape(b, x, build.count(b, x, axes[:axis]), build.count(b, x, axes[axis:]))


@extractor("Squeeze")
def squeeze_1(b: Builder, x: OutPort, *, axes: Ints = ()) -> OutPort:
    return squeeze(b, x, b.constant(axes) if axes else None)


@extractor("Squeeze", since=13)
def squeeze(b: Builder, x: OutPort, axes: OutPort | None = None) -> OutPort:
    if axes is not None and axes.type.size != 0:
        return b.add(ops.Squeeze(), x, build.index_vector(b, axes))
    if any(size != 1 and dims.may_equal(size, 1) for size in x.dims):
        raise UnsupportedError(
            f"it names no axes, so the rank of its result depends on the dynamic sizes of {x.type}",
            "Fix those sizes, or give them a range above 1, with --input 'NAME[1,2..]'.",
        )
    return build.squeeze(b, x, [axis for axis, size in enumerate(x.dims) if size == 1])


@extractor("Unsqueeze")
def unsqueeze_1(b: Builder, x: OutPort, *, axes: Ints) -> OutPort:
    return build.unsqueeze(b, x, axes)


@extractor("Unsqueeze", since=13)
def unsqueeze(b: Builder, x: OutPort, axes: OutPort) -> OutPort:
    return b.add(ops.Unsqueeze(), x, build.index_vector(b, axes))


@extractor("Transpose")
def transpose(b: Builder, x: OutPort, *, perm: Ints = ()) -> OutPort:
    return b.add(ops.Transpose(order=tuple(perm or reversed(range(x.rank)))), x)


@extractor("Expand", since=8)
def expand(b: Builder, x: OutPort, shape: OutPort) -> OutPort:
    return b.add(ops.Broadcast(), x, build.index_vector(b, shape))


@extractor("Tile")
def tile_1(b: Builder, x: OutPort, tiles: OutPort, axis: OutPort) -> OutPort:
    if (axes := axis.ints()) is None:  # It may be a float.
        raise UnsupportedError("its axis must be constant")
    (along,) = axes
    repeats = (tiles if other == along % x.rank else 1 for other in range(x.rank))
    return tile(b, x, build.vector(b, *repeats))


@extractor("Tile", since=6)
def tile(b: Builder, x: OutPort, repeats: OutPort) -> OutPort:
    return b.add(ops.Tile(), x, build.index_vector(b, repeats))
