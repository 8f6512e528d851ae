"""Reductions, rankings and running sums."""

import graphport_ops as ops
from graphport import Builder, Extraction, OutPort, extractor
from graphport_onnx.extractors.common import Ints, given, index_vector
from graphport_ops import build

_PLAIN: dict[str, type[ops.Reduce]] = {
    "ReduceMax": ops.ReduceMax,
    "ReduceMean": ops.ReduceMean,
    "ReduceMin": ops.ReduceMin,
    "ReduceProd": ops.ReduceProd,
    "ReduceSum": ops.ReduceSum,
}
_SUMS = ("ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceSumSquare")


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
        over = index_vector(b, axes_input)
    else:
        over = b.constant(list(axes or (() if noop_with_empty_axes else range(x.rank))))
    kind = node.source.op_type
    if kind == "ReduceL1":
        x = b.add(ops.Abs(), x)
    elif kind in ("ReduceL2", "ReduceSumSquare"):
        x = b.add(ops.Multiply(), x, x)
    total = b.add(_PLAIN.get(kind, ops.ReduceSum)(keep_dims=bool(keepdims)), x, over)
    last = {"ReduceL2": ops.Sqrt(), "ReduceLogSum": ops.Log()}.get(kind)
    return b.add(last, total) if last else total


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
