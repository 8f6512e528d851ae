"""Layers that reduce or rank."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, OutPort, extractor
from graphport_caffe.extractors.common import axis_of, merge_axes, require_positive
from graphport_ops import build
from graphport_ops.build import affine


@extractor("Reduction")
def reduction(
    b: Builder,
    x: OutPort,
    *,
    operation: Literal["SUM", "ASUM", "SUMSQ", "MEAN"] = "SUM",
    axis: int = 0,
    coeff: float = 1,
) -> OutPort:
    if operation == "ASUM":
        x = b.add(ops.Abs(), x)
    elif operation == "SUMSQ":
        x = b.add(ops.Multiply(), x, x)
    op = ops.ReduceMean() if operation == "MEAN" else ops.ReduceSum()
    return affine(b, b.add(op, x, list(range(axis_of(x, axis), x.rank))), coeff)


def _top(b: Builder, x: OutPort, axis: int, count: int) -> tuple[OutPort, OutPort]:
    """The greatest values and, as floats, their indices. Among equals, Caffe prefers the last."""
    values, indices = b.add_node(ops.TopK(axis=axis), build.flip(b, x, axis), count).out_ports
    last = b.add(ops.Subtract(), build.size(b, x, axis), 1)
    return values, build.cast(b, b.add(ops.Subtract(), last, indices), x.dtype)


@extractor("ArgMax")
def arg_max(
    b: Builder, x: OutPort, *, top_k: int = 1, out_max_val: bool = False, axis: int | None = None
) -> OutPort:
    require_positive(top_k=top_k)
    if axis is not None:
        values, indices = _top(b, x, axis_of(x, axis), top_k)
        return values if out_max_val else indices
    values, indices = _top(b, build.unsqueeze(b, merge_axes(b, x, 1), [1]), 2, top_k)
    y = b.add(ops.Concat(axis=1), indices, values) if out_max_val else indices
    return build.unsqueeze(b, y, range(3, x.rank))
