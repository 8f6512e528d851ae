"""Operators that read or write by index."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, Extraction, ModelError, OutPort, extractor
from graphport_ops import build
from graphport_ops.checks import fixed_int
from graphport_ops.terms import Term

# Under these policies an index out of range is an error, so a valid run has none.
Policy = Literal["", "DEFAULT", "ERROR"]

_REDUCTIONS: dict[str, ops.Reduction] = {
    "TensorScatterUpdate": "none",
    "TensorScatterAdd": "sum",
    "TensorScatterSub": "sum",
    "TensorScatterMin": "min",
    "TensorScatterMax": "max",
}


@extractor("Gather")
def gather(b: Builder, x: OutPort, indices: OutPort) -> OutPort:
    return b.add(ops.Gather(), x, indices)


@extractor("GatherV2")
def gather_v2(
    b: Builder, x: OutPort, indices: OutPort, axis: OutPort, *, batch_dims: int = 0
) -> OutPort:
    along = fixed_int(axis, "axis")
    batches = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    if not batches:
        return b.add(ops.Gather(axis=along), x, indices)
    along = ops.checks.normalize_axis(along, x.rank)
    if not 0 < batches <= min(along, indices.rank):
        raise ModelError(f"its batch_dims {batch_dims} do not suit axis {along} and {indices.type}")
    coordinates = build.unsqueeze(b, indices, [-1])
    y = b.add(ops.GatherND(batch_dims=batches), build.move_axis(b, x, along, batches), coordinates)
    if along == batches:
        return y
    # The axes between the batch and `axis` go back in front of the indices' own.
    rest = indices.rank + along - batches
    middle = (*range(indices.rank, rest), *range(batches, indices.rank))
    return b.add(ops.Transpose(order=(*range(batches), *middle, *range(rest, y.rank))), y)


@extractor("GatherNd")
def gather_nd(
    b: Builder, x: OutPort, indices: OutPort, *, bad_indices_policy: Policy = ""
) -> OutPort:
    return b.add(ops.GatherND(), x, indices)


@extractor("ResourceGather")
def gather_from_variable(
    b: Builder, x: OutPort, indices: OutPort, *, dtype: DType, batch_dims: int = 0
) -> OutPort:
    axis = batch_dims + indices.rank if batch_dims < 0 else batch_dims
    return gather_v2(b, x, indices, b.constant(axis), batch_dims=axis)


@extractor("ResourceGatherNd")
def gather_nd_from_variable(b: Builder, x: OutPort, indices: OutPort, *, dtype: DType) -> OutPort:
    return gather_nd(b, x, indices)


@extractor("ScatterNd")
def scatter_nd(
    b: Builder,
    indices: OutPort,
    updates: OutPort,
    sizes: OutPort,
    *,
    bad_indices_policy: Policy = "",
) -> OutPort:
    summed = DType.i32 if updates.dtype is DType.boolean else updates.dtype
    zeros = build.full(b, build.index_vector(b, sizes), 0, summed)
    y = b.add(ops.ScatterND(reduction="sum"), zeros, indices, build.cast(b, updates, summed))
    return build.cast(b, y, updates.dtype)


@extractor(*_REDUCTIONS)
def tensor_scatter(
    b: Builder,
    x: OutPort,
    indices: OutPort,
    updates: OutPort,
    *,
    node: Extraction,
    bad_indices_policy: Policy = "",
) -> OutPort:
    if node.source.op_type == "TensorScatterSub":
        updates = b.add(ops.Negative(), updates)
    return b.add(ops.ScatterND(reduction=_REDUCTIONS[node.source.op_type]), x, indices, updates)


@extractor("SparseToDense")
def sparse_to_dense(
    b: Builder, indices: OutPort, sizes: OutPort, values: OutPort, default: OutPort
) -> OutPort:
    rows = indices if indices.rank == 2 else build.reshape(b, indices, -1, 1)
    updates = b.add(ops.Broadcast(), values, build.shape(b, rows, [0]))
    background = b.add(ops.Broadcast(), default, build.index_vector(b, sizes))
    return b.add(ops.ScatterND(), background, rows, updates)


@extractor("OneHot")
def one_hot(
    b: Builder, indices: OutPort, depth: OutPort, on: OutPort, off: OutPort, *, axis: int = -1
) -> OutPort:
    classes = Term(b, depth).to(DType.i64).count_up().port
    if axis != -1:
        classes = build.along_axis(b, classes, axis, indices.rank + 1)
    return Term(b, indices).to(DType.i64).unsqueeze([axis]).equals(classes).select(on, off).port


@extractor("Where")
def where(b: Builder, x: OutPort) -> OutPort:
    found = b.add(ops.Transpose(order=(1, 0)), b.add(ops.NonZero(), x))
    return build.slice_axis(b, found, 1, 0, 0) if x.shape == () else found
