"""Reductions, rankings and running sums."""

import math

import graphport_ops as ops
from graphport import Builder, DType, Extraction, OutPort, extractor
from graphport_onnx.extractors.common import Ints, around_axis, given
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term

_PLAIN: dict[str, type[ops.Reduce]] = {
    "ReduceMax": ops.ReduceMax,
    "ReduceMean": ops.ReduceMean,
    "ReduceMin": ops.ReduceMin,
    "ReduceProd": ops.ReduceProd,
    "ReduceSum": ops.ReduceSum,
}
_SUMS = ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceSumSquare")


@extractor(*_PLAIN, *_SUMS)
def reduce(
    b: Builder,
    x: OutPort,
    axes_input: OutPort | None = None,
    *,
    node: Extraction,
    axes: Ints = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> OutPort:
    """The axes are an attribute in older versions, and an input in newer ones."""
    if axes_input and given(axes_input):
        over = build.index_vector(b, axes_input)
    else:
        over = b.constant(list(axes or (() if noop_with_empty_axes else range(x.rank))))
    kind = node.source.op_type
    if kind == "ReduceLogSumExp":
        return _log_sum_exp(b, x, over, bool(keepdims))
    dtype = x.dtype
    if kind == "ReduceL1":
        x = b.add(ops.Abs(), x)
    elif kind in ("ReduceL2", "ReduceSumSquare"):
        x = b.add(ops.Multiply(), *[Term(b, x).widened().port] * 2)
    total = b.add(_PLAIN.get(kind, ops.ReduceSum)(keep_dims=bool(keepdims)), x, over)
    last = {"ReduceL2": ops.Sqrt(), "ReduceLogSum": ops.Log()}.get(kind)
    if last:
        total = b.add(last, build.cast(b, total, DType.f64) if dtype.is_integer else total)
    return build.cast(b, total, dtype)


def _log_sum_exp(b: Builder, x: OutPort, axes: OutPort, keep_dims: bool) -> OutPort:
    """The greatest element is taken out first, so that no exponential overflows."""
    values = Term(b, x).widened() if x.dtype.is_float else Term(b, x).to(DType.f64)
    greatest = values.apply(ops.ReduceMax(keep_dims=True), axes)
    shift = (abs(greatest) < math.inf).select(greatest, 0)
    total = (values - shift).apply(ops.Exp()).apply(ops.ReduceSum(keep_dims=True), axes)
    result = total.apply(ops.Log()) + shift
    return (result if keep_dims else result.apply(ops.Squeeze(), axes)).to(x.dtype).port


@extractor("ArgMax", "ArgMin")
def arg_extreme(
    b: Builder,
    x: OutPort,
    *,
    node: Extraction,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> OutPort:
    kind = ops.ArgMax if node.source.op_type == "ArgMax" else ops.ArgMin
    return b.add(kind(axis=axis, keep_dims=bool(keepdims), last=bool(select_last_index)), x)


@extractor("TopK")
def top_k_1(b: Builder, x: OutPort, *, k: int, axis: int = -1) -> list[OutPort]:
    return top_k(b, x, b.constant(k), axis=axis)


@extractor("TopK", since=10)
def top_k(
    b: Builder, x: OutPort, k: OutPort, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> list[OutPort]:
    """Without `sorted` any order is allowed, so the sorted one serves too."""
    return b.add_node(
        ops.TopK(axis=axis, largest=bool(largest)), x, build.as_scalar(b, k)
    ).out_ports


@extractor("CumSum", since=11)
def cum_sum(
    b: Builder, x: OutPort, axis: OutPort, *, exclusive: int = 0, reverse: int = 0
) -> OutPort:
    op = ops.CumSum(exclusive=bool(exclusive), reverse=bool(reverse))
    return b.add(op, x, build.as_scalar(b, axis))


@extractor("CumProd", since=26)
def cum_prod(
    b: Builder, x: OutPort, axis: OutPort, *, exclusive: int = 0, reverse: int = 0
) -> OutPort:
    def double_reach(
        inner: Builder, _: OutPort, products: OutPort, reach: OutPort
    ) -> list[OutPort]:
        known, twice = Term(inner, products), Term(inner, reach) * 2
        return [(twice < known.size(1)).port, (known * _earlier(known, reach)).port, twice.port]

    sizes = Term(b, x).shape()
    where = Term(b, build.as_scalar(b, axis)).to(DType.i64) % x.rank
    rows = Term(b, x).widened().reshape(*around_axis(sizes, where)).port
    rows = build.flip(b, rows, 1) if reverse else rows
    rows = _earlier(Term(b, rows), b.constant(1)).port if exclusive else rows
    rows, _ = loop(b, -1, [rows, b.constant(1)], [], double_reach, b.constant(True))
    return Term(b, build.flip(b, rows, 1) if reverse else rows).reshape(sizes).to(x.dtype).port


def _earlier(rows: Term, distance: OutPort) -> Term:
    """The elements that lie a distance back along axis 1, or 1 where there are none."""
    position = rows.size(1).count_up() - distance
    return (position >= 0).unsqueeze([1]).select(rows.take(position.at_least(0), 1), 1)
