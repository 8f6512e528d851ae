"""Operators that choose elements by their positions."""

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort, ShapeError, extractor
from graphport_onnx.extractors.common import positions
from graphport_onnx.extractors.shaping import flatten
from graphport_onnx.values import dtype_of
from graphport_ops import build, checks, formulas
from graphport_ops.terms import Term


@extractor("Trilu", since=14)
def trilu(b: Builder, x: OutPort, k: OutPort | None = None, *, upper: int = 1) -> OutPort:
    return b.add(ops.Trilu(upper=bool(upper)), x, build.as_scalar(b, k) if k else b.constant(0))


@extractor("EyeLike", since=9)
def eye_like(b: Builder, x: OutPort, *, dtype: int | None = None, k: int = 0) -> OutPort:
    if x.shape is not None and x.rank < 2:
        raise ShapeError(f"it needs a matrix, not {x.type}")
    on_diagonal = formulas.diagonal_offsets(Term(b, x)).equals(k)
    return on_diagonal.to(dtype_of(dtype) if dtype else x.dtype).port


@extractor("OneHot", since=9)
def one_hot(
    b: Builder, indices: OutPort, depth: OutPort, values: OutPort, *, axis: int = -1
) -> OutPort:
    axis = checks.normalize_axis(axis, indices.rank + 1)
    count = Term(b, build.as_scalar(b, depth)).to(DType.i64)
    wanted = Term(b, indices).to(DType.i64).unsqueeze([axis])
    wanted = (wanted < 0).select(wanted + count, wanted)
    hot = wanted.equals(count.count_up().along_axis(axis, indices.rank + 1))
    return hot.select(Term(b, values).take(1), Term(b, values).take(0)).port


@extractor("Hardmax")
def hardmax_1(b: Builder, x: OutPort, *, axis: int = 1) -> OutPort:
    """Until version 13, it works on all the axes from `axis` on, together."""
    return build.reshape(b, hardmax(b, flatten(b, x, axis=axis)), build.shape(b, x))


@extractor("Hardmax", since=13)
def hardmax(b: Builder, x: OutPort, *, axis: int = -1) -> OutPort:
    best = b.add(ops.ArgMax(axis=axis, keep_dims=True), x)
    return positions(b, x, axis).equals(best).to(x.dtype).port


@extractor("Compress", since=9)
def compress(b: Builder, x: OutPort, condition: OutPort, *, axis: int | None = None) -> OutPort:
    chosen = build.as_vector(b, b.add(ops.NonZero(), condition))
    return b.add(ops.Gather(axis=axis or 0), build.as_vector(b, x) if axis is None else x, chosen)


@extractor("ReverseSequence", since=10)
def reverse_sequence(
    b: Builder, x: OutPort, lengths: OutPort, *, batch_axis: int = 1, time_axis: int = 0
) -> OutPort:
    if {batch_axis, time_axis} != {0, 1}:
        raise ModelError("its batch_axis and time_axis must be 0 and 1, in either order")
    return b.add(ops.ReverseSequence(batch_axis=batch_axis, time_axis=time_axis), x, lengths)
