"""Operators that make tensors."""

import graphport_ops as ops
from graphport import Builder, DType, Extraction, ModelError, OutPort, Tensor, extractor
from graphport_onnx.extractors.common import Floats, Ints
from graphport_onnx.values import dtype_of
from graphport_ops import build
from graphport_ops.terms import Term


@extractor("Constant")
def constant(
    b: Builder,
    *,
    value: Tensor | None = None,
    sparse_value: Tensor | None = None,
    value_float: float | None = None,
    value_floats: Floats | None = None,
    value_int: int | None = None,
    value_ints: Ints | None = None,
) -> OutPort:
    choices = (value, sparse_value, value_float, value_floats, value_int, value_ints)
    present = [choice for choice in choices if choice is not None]
    if len(present) != 1:
        raise ModelError("it needs exactly one value attribute")
    if isinstance(present[0], Tensor):
        return b.constant(present[0])
    integers = value_int is not None or value_ints is not None
    return b.constant(present[0], DType.i64 if integers else DType.f32)


@extractor("ConstantOfShape", since=9)
def constant_of_shape(b: Builder, shape: OutPort, *, value: Tensor | None = None) -> OutPort:
    if value is not None and value.size != 1:
        raise ModelError(f"its value must be one element, not {value}")
    return b.add(ops.Broadcast(), b.constant(0.0 if value is None else value.reshaped(())), shape)


@extractor("Range", since=11)
def range_(
    b: Builder, start: OutPort, limit: OutPort, delta: OutPort, *, stash_type: int = 1
) -> OutPort:
    dtype = dtype_of(stash_type) if start.dtype in (DType.f16, DType.bf16) else start.dtype
    bounds = (build.cast(b, build.as_scalar(b, port), dtype) for port in (start, limit, delta))
    return build.cast(b, b.add(ops.Range(), *bounds), start.dtype)


@extractor("RandomNormal", "RandomNormalLike")
def random_normal(
    b: Builder,
    like: OutPort | None = None,
    *,
    node: Extraction,
    shape: Ints | None = None,
    dtype: int | None = None,
    mean: float = 0.0,
    scale: float = 1.0,
    seed: float | None = None,
) -> OutPort:
    return _random(b, ops.RandomNormal(mean=mean, scale=scale, seed=seed), like, shape, dtype, node)


@extractor("RandomUniform", "RandomUniformLike")
def random_uniform(
    b: Builder,
    like: OutPort | None = None,
    *,
    node: Extraction,
    shape: Ints | None = None,
    dtype: int | None = None,
    low: float = 0.0,
    high: float = 1.0,
    seed: float | None = None,
) -> OutPort:
    return _random(b, ops.RandomUniform(low=low, high=high, seed=seed), like, shape, dtype, node)


@extractor("Multinomial", since=7)
def multinomial(
    b: Builder,
    logits: OutPort,
    *,
    node: Extraction,
    dtype: int = 6,
    sample_size: int = 1,
    seed: float | None = None,
) -> OutPort:
    """Each sample is the number of classes that a uniform draw lies beyond."""
    bounds = Term(b, logits).to(DType.f32).apply(ops.Softmax()).apply(ops.CumSum(), 1)
    like = build.full(b, build.vector(b, bounds.size(0).port, sample_size, 1), 0, DType.f32)
    draws = Term(b, _random(b, ops.RandomUniform(seed=seed), like, None, None, node))
    beyond = (bounds.unsqueeze([1]) <= draws).to(DType.i64).sum(2)
    return beyond.at_most(bounds.size(1) - 1).to(dtype_of(dtype)).port


def _random(
    b: Builder,
    op: ops.Random,
    like: OutPort | None,
    shape: Ints | None,
    dtype: int | None,
    node: Extraction,
) -> OutPort:
    if op.seed is not None:
        node.warn("its seed is kept, but another runtime draws other numbers from it")
    if like is not None:
        return b.add(
            op.replace(dtype=dtype_of(dtype) if dtype else like.dtype), build.shape(b, like)
        )
    if shape is None:
        raise ModelError("it has no shape")
    return b.add(op.replace(dtype=dtype_of(dtype or 1)), shape)
