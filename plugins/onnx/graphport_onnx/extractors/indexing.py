"""Gathers and scatters."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, Op, OutPort, extractor
from graphport_ops import build
from graphport_ops.checks import working_type
from graphport_ops.terms import Term

Reduction = Literal["none", "add", "mul", "min", "max", "mean"]
_REDUCTIONS: dict[Reduction, ops.Reduction] = {
    "none": "none",
    "add": "sum",
    "mul": "prod",
    "min": "min",
    "max": "max",
    "mean": "sum",
}


@extractor("Gather")
def gather(b: Builder, x: OutPort, indices: OutPort, *, axis: int = 0) -> OutPort:
    return b.add(ops.Gather(axis=axis), x, indices)


@extractor("GatherElements", since=11)
def gather_elements(b: Builder, x: OutPort, indices: OutPort, *, axis: int = 0) -> OutPort:
    return b.add(ops.GatherElements(axis=axis), x, indices)


@extractor("GatherND", since=11)
def gather_nd(b: Builder, x: OutPort, indices: OutPort, *, batch_dims: int = 0) -> OutPort:
    return b.add(ops.GatherND(batch_dims=batch_dims), x, indices)


@extractor("ScatterND", since=11)
def scatter_nd(
    b: Builder, x: OutPort, indices: OutPort, updates: OutPort, *, reduction: Reduction = "none"
) -> OutPort:
    op = ops.ScatterND(reduction=_REDUCTIONS[reduction])
    return (
        _mean(b, op, x, indices, updates) if reduction == "mean" else b.add(op, x, indices, updates)
    )


@extractor("Scatter", since=9)
@extractor("ScatterElements", since=11)
def scatter_elements(
    b: Builder,
    x: OutPort,
    indices: OutPort,
    updates: OutPort,
    *,
    axis: int = 0,
    reduction: Reduction = "none",
) -> OutPort:
    op = ops.ScatterElements(axis=axis, reduction=_REDUCTIONS[reduction])
    return (
        _mean(b, op, x, indices, updates) if reduction == "mean" else b.add(op, x, indices, updates)
    )


def _mean(b: Builder, add: Op, x: OutPort, indices: OutPort, updates: OutPort) -> OutPort:
    """The mean of each element and its updates. Integers are rounded down."""
    wide = DType.i64 if x.dtype.is_integer else working_type(x)
    total = Term(b, x).to(wide).apply(add, indices, build.cast(b, updates, wide))
    first, more = (build.full(b, build.shape(b, port), 1, wide) for port in (x, updates))
    count = b.add(add, first, indices, more)
    return ((total - total % count if wide.is_integer else total) / count).to(x.dtype).port


@extractor("NonZero", since=9)
def non_zero(b: Builder, x: OutPort) -> OutPort:
    return b.add(ops.NonZero(), x)
