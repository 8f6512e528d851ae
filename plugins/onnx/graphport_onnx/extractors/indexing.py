"""Gathers and scatters."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, OutPort, extractor

Reduction = Literal["none", "add", "mul", "min", "max"]
_REDUCTIONS: dict[Reduction, ops.Reduction] = {
    "none": "none",
    "add": "sum",
    "mul": "prod",
    "min": "min",
    "max": "max",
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
    return b.add(ops.ScatterND(reduction=_REDUCTIONS[reduction]), x, indices, updates)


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
    return b.add(op, x, indices, updates)


@extractor("NonZero", since=9)
def non_zero(b: Builder, x: OutPort) -> OutPort:
    return b.add(ops.NonZero(), x)
