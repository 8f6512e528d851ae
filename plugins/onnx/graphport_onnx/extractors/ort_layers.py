"""The normalizations, activations and products that onnxruntime's optimizers fuse."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, Extraction, ModelError, OutPort, extractor
from graphport_ops import build
from graphport_ops.checks import normalize_axis
from graphport_ops.terms import Term


def _plus(b: Builder, x: OutPort, bias: OutPort | None) -> OutPort:
    return b.add(ops.Add(), x, bias) if bias else x


@extractor("com.microsoft.Gelu", "com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def gelu(b: Builder, x: OutPort, bias: OutPort | None = None, *, node: Extraction) -> OutPort:
    return b.add(ops.Gelu(approximate=node.source.op_type.endswith("FastGelu")), _plus(b, x, bias))


@extractor("com.microsoft.QuickGelu")
def quick_gelu(b: Builder, x: OutPort, *, alpha: float = 1.702) -> OutPort:
    if alpha == 1:
        return b.add(ops.Swish(), x)
    return ((Term(b, x) * alpha).apply(ops.Sigmoid()) * x).port


@extractor("com.microsoft.FusedMatMul", "com.microsoft.TransposeMatMul")
def fused_matmul(
    b: Builder,
    x: OutPort,
    y: OutPort,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> OutPort:
    """With `transBatch`, the rows of an operand come before its batch axes."""
    x = build.move_axis(b, x, 0, -2) if transBatchA else x
    y = build.move_axis(b, y, 0, -2) if transBatchB else y
    product = b.add(ops.MatMul(transpose_a=bool(transA), transpose_b=bool(transB)), x, y)
    return product if alpha == 1 else b.add(ops.Multiply(), product, alpha)


def _root_mean_square(x: Term, axis: int, epsilon: float) -> Term:
    axes = list(range(normalize_axis(axis, x.port.rank), x.port.rank))
    return ((x * x).apply(ops.ReduceMean(keep_dims=True), axes) + epsilon).apply(ops.Sqrt())


@extractor("SimplifiedLayerNormalization")
def simplified_layer_norm(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: Literal[1] = 1,
) -> list[OutPort]:
    """onnxruntime puts this operator in the default domain."""
    wide = Term(b, x).widened()
    root = _root_mean_square(wide, axis, epsilon)
    y = wide.apply(ops.RMSNorm(axis=axis, epsilon=epsilon), build.cast(b, scale, wide.port.dtype))
    return [y.to(scale.dtype).port, (1 / root).to(DType.f32).port]


@extractor("com.microsoft.SkipLayerNormalization")
def skip_layer_norm(
    b: Builder,
    x: OutPort,
    skip: OutPort,
    scale: OutPort,
    shift: OutPort | None = None,
    bias: OutPort | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[OutPort]:
    total = b.add(ops.Add(), _plus(b, x, bias), skip)
    y = b.add(ops.LayerNorm(epsilon=epsilon), total, scale, *([shift] if shift else []))
    wide = Term(b, total).to(DType.f32)
    mean = wide.apply(ops.ReduceMean(keep_dims=True), [-1])
    return [y, mean.port, (1 / _root_mean_square(wide - mean, -1, epsilon)).port, total]


@extractor("com.microsoft.SkipSimplifiedLayerNormalization")
def skip_simplified_layer_norm(
    b: Builder,
    x: OutPort,
    skip: OutPort,
    scale: OutPort,
    bias: OutPort | None = None,
    *,
    epsilon: float = 1e-12,
) -> list[OutPort]:
    total = b.add(ops.Add(), _plus(b, x, bias), skip)
    y, inverse = simplified_layer_norm(b, total, scale, epsilon=epsilon)
    return [y, build.full(b, build.shape(b, inverse), 0, DType.f32), inverse, total]


@extractor("com.microsoft.EmbedLayerNormalization")
def embed_layer_norm(
    b: Builder,
    ids: OutPort,
    segment_ids: OutPort | None = None,
    words: OutPort | None = None,
    positions: OutPort | None = None,
    segments: OutPort | None = None,
    scale: OutPort | None = None,
    shift: OutPort | None = None,
    mask: OutPort | None = None,
    position_ids: OutPort | None = None,
    *,
    epsilon: float = 1e-12,
    mask_index_type: Literal[0, 1] = 1,
) -> list[OutPort]:
    """The second output counts each row's tokens. `mask_index_type` says if anything reads it."""
    if not (words and positions and scale and shift) or bool(segment_ids) != bool(segments):
        raise ModelError("one of its tables, or the scale or shift of its norm, is missing")
    indices = position_ids or Term(b, ids).size(1).count_up()
    total = Term(b, words).take(ids) + Term(b, positions).take(indices)
    if segments and segment_ids:
        total += Term(b, segments).take(segment_ids)
    if mask:
        lengths = Term(b, mask).equals(1).to(DType.i32).sum(1).port
    else:
        lengths = build.full(b, build.shape(b, ids, [0]), 0, DType.i32)
    return [total.apply(ops.LayerNorm(epsilon=epsilon), scale, shift).port, lengths, total.port]
