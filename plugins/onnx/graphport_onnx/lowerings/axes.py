"""Axes and sizes that are computed at run time, where an old opset wants attributes."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Op, OutPort
from graphport_onnx.lowerings import lowering
from graphport_ops import build
from graphport_ops.terms import Term


def _listed(b: Builder, axes: OutPort, rank: int) -> Term:
    """For each axis of this rank, 1 if it is among `axes` and else 0."""
    column = (Term(b, build.index_vector(b, axes)) % max(rank, 1)).unsqueeze([1])
    return column.equals(np.arange(rank)).to(DType.f32).sum(0).at_most(1).to(DType.i64)


def _without(sizes: Term, listed: Term, count: int) -> Term:
    """The `count` sizes that are not listed, in order."""
    if not count:
        return Term(sizes.b, sizes.b.constant([], DType.i64))
    first = sizes.b.add_node(ops.TopK(largest=False), listed.to(DType.f32).port, count)
    return sizes.take(first.out_port(1))


@lowering("onnx-reduced-axes", 18, ops.Reduce)
def reduced_axes(b: Builder, op: ops.Reduce, x: OutPort, axes: OutPort) -> OutPort | None:
    """Before opset 18, reduce along computed axes by reshaping them to fixed ones."""
    count = axes.type.size
    if x.shape is None or axes.ints() is not None or (count is None and not op.keep_dims):
        return None
    if not x.rank:
        return x
    # Each axis becomes a pair, of which the second is reduced. The other of the two has size 1.
    sizes, listed = Term(b, x).shape(), _listed(b, axes, x.rank)
    reduced = (sizes - 1) * listed + 1
    kept = sizes - reduced + 1
    pairs = Term(b, build.stack(b, [kept.port, reduced.port], 1)).reshape(2 * x.rank)
    y = Term(b, x).reshape(pairs).apply(type(op)(), list(range(1, 2 * x.rank, 2)))
    return y.port if op.keep_dims else y.reshape(_without(kept, listed, x.rank - (count or 0))).port


@lowering("onnx-squeezed-axes", 13, ops.Squeeze, ops.Unsqueeze)
def squeezed_axes(b: Builder, op: Op, x: OutPort, axes: OutPort) -> OutPort | None:
    """Before opset 13, add and remove computed axes with a Reshape."""
    if x.shape is None or axes.ints() is not None or (count := axes.type.size) is None:
        return None
    data = Term(b, x)
    if isinstance(op, ops.Squeeze):
        return data.reshape(_without(data.shape(), _listed(b, axes, x.rank), x.rank - count)).port
    old = 1 - _listed(b, axes, x.rank + count)
    sizes = Term(b, build.vector(b, 1, data.shape().port))
    return data.reshape(sizes.take(old.apply(ops.CumSum(), 0) * old)).port


@lowering("onnx-split-sizes", 13, ops.Split)
def split_sizes(b: Builder, op: ops.Split, x: OutPort, sizes: OutPort) -> list[OutPort] | None:
    """Before opset 13, split into computed sizes with Slices."""
    if sizes.ints() is not None:
        return None
    parts, start = [], Term(b, b.constant(0))
    for index in range(sizes.type.size or 0):
        stop = start + build.element(b, sizes, index)
        parts.append(build.slice_axis(b, x, op.axis, start.port, stop.port))
        start = stop
    return parts
