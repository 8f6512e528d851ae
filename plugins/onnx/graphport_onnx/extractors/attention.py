"""What transformers need."""

from typing import Literal

import numpy as np

import graphport_ops as ops
from graphport import (
    Builder,
    DType,
    Extraction,
    ModelError,
    OutPort,
    Ports,
    SourceGraph,
    UnsupportedError,
    extractor,
)
from graphport_onnx.extractors.common import positions
from graphport_onnx.extractors.functions import function
from graphport_onnx.values import dtype_of
from graphport_ops import build, checks
from graphport_ops.terms import Term


def as_heads(x: Term, heads: int) -> Term:
    """[batch, tokens, features] as [batch, heads, tokens, size]."""
    if x.port.rank != 3:
        raise UnsupportedError(f"an input of rank {x.port.rank} is not supported here")
    width = x.port.dims[-1]
    if heads < 1 or (isinstance(width, int) and width % heads):
        raise ModelError(f"{width} features cannot form {heads} heads")
    sizes = [0, 0, heads, width // heads if isinstance(width, int) else -1]
    return x.apply(ops.Reshape(special_zero=True), sizes).transpose(0, 2, 1, 3)


def joined_heads(x: Term) -> Term:
    width = x.port.dims[1] * x.port.dims[3]
    sizes = [0, 0, width if isinstance(width, int) else -1]
    return x.transpose(0, 2, 1, 3).apply(ops.Reshape(special_zero=True), sizes)


def _by_definition(b: Builder, node: Extraction, *inputs: OutPort | None) -> list[OutPort]:
    """For the rare forms that the standard operator lacks."""
    return function(b, *inputs[: len(node.source.inputs)], node=node, **node.source.attributes)


@extractor("Attention", since=23)
def attention(
    b: Builder,
    queries: OutPort,
    keys: OutPort,
    values: OutPort,
    mask: OutPort | None = None,
    past_keys: OutPort | None = None,
    past_values: OutPort | None = None,
    lengths: OutPort | None = None,
    *,
    node: Extraction,
    is_causal: int = 0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    qk_matmul_output_mode: int = 0,
    scale: float | None = None,
    softcap: float = 0.0,
    softmax_precision: int = 1,
    left_window_size: int = -1,
    right_window_size: int = -1,
) -> list[OutPort]:
    if bool(past_keys) != bool(past_values):
        raise ModelError("a past needs both keys and values")
    types = {port.dtype for port in (queries, keys, values, mask) if port} - {DType.boolean}
    windowed = (left_window_size, right_window_size) != (-1, -1)
    if lengths or windowed or node.uses_output(3) or softmax_precision != 1 or types != {DType.f32}:
        return _by_definition(b, node, queries, keys, values, mask, past_keys, past_values, lengths)
    q, k, v = (Term(b, port) for port in (queries, keys, values))
    if queries.rank == 3:
        q, k, v = as_heads(q, q_num_heads), as_heads(k, kv_num_heads), as_heads(v, kv_num_heads)
    if past_keys and past_values:
        k = Term(b, past_keys).apply(ops.Concat(axis=2), k)
        v = Term(b, past_values).apply(ops.Concat(axis=2), v)
    given = Term(b, mask) if mask else None
    if mask and node.source.version >= 24 and mask.rank:
        given = _padded(Term(b, mask), k)
    if is_causal and past_keys:  # The queries come after the cached tokens.
        places = q.size(2).count_up().unsqueeze([1]) + Term(b, past_keys).size(2)
        seen = k.size(2).count_up() <= places
        if given is not None:
            seen = seen.select(given, -np.inf) if given.port.dtype.is_float else seen & given
        given = seen
    causal = bool(is_causal and not past_keys)
    op = ops.Attention(scale=scale, causal=causal, soft_cap=softcap)
    y = q.apply(op, k, v, *([] if given is None else [given]))
    return [(joined_heads(y) if queries.rank == 3 else y).port, k.port, v.port, y.port]


def _padded(mask: Term, keys: Term) -> Term:
    """Keys beyond the end of a mask are not seen."""
    b, port = mask.b, mask.port
    if port.dims[-1] == keys.port.dims[2] and not b.graph.resizable:
        return mask
    ends = build.vector(b, *[0] * (port.rank - 1), (keys.size(2) - mask.size(-1)).port)
    filler = b.constant(-np.inf if port.dtype.is_float else False, port.dtype)
    return mask.apply(ops.Pad(), [0] * port.rank, ends, filler)


@extractor("RMSNormalization", since=23)
def rms_normalization(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    *,
    node: Extraction,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> Ports:
    if stash_type != 1 or x.dtype is not scale.dtype or x.dtype is DType.f64:
        return _by_definition(b, node, x, scale)
    return b.add(ops.RMSNorm(axis=axis, epsilon=epsilon), x, scale)


@extractor("RotaryEmbedding", since=23)
def rotary_embedding(
    b: Builder,
    x: OutPort,
    cosines: OutPort,
    sines: OutPort,
    position_ids: OutPort | None = None,
    *,
    node: Extraction,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
) -> Ports:
    heads = Term(b, x) if x.rank == 4 else as_heads(Term(b, x), num_heads)
    size = heads.port.dims[3]
    pairs = {2 * table.dims[-1] for table in (cosines, sines)}
    if not isinstance(size, int) or pairs != {rotary_embedding_dim or size}:
        return _by_definition(b, node, x, cosines, sines, position_ids)
    angles = (Term(b, t).take(position_ids) if position_ids else t for t in (cosines, sines))
    y = heads.apply(ops.RotaryEmbedding(interleaved=bool(interleaved)), *angles)
    return (y if x.rank == 4 else joined_heads(y)).port


@extractor("TensorScatter", since=24)
def tensor_scatter(
    b: Builder,
    cache: OutPort,
    update: OutPort,
    starts: OutPort | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> OutPort:
    if checks.normalize_axis(axis, cache.rank) == 0:
        raise ModelError("its axis cannot be that of the batch")
    where = positions(b, update, axis)
    if starts:
        where += build.along_axis(b, starts, 0, update.rank)
    if mode == "circular":
        where %= build.size(b, cache, axis)
    everywhere = where.apply(ops.Broadcast(), build.shape(b, update))
    return b.add(ops.ScatterElements(axis=axis), cache, everywhere.port, update)


@extractor("ai.onnx.preview.FlexAttention", until=1)
def flex_attention(
    b: Builder,
    queries: OutPort,
    keys: OutPort,
    values: OutPort,
    *,
    node: Extraction,
    prob_mod: SourceGraph | None = None,
    scale: float | None = None,
    score_mod: SourceGraph | None = None,
    softmax_precision: int | None = None,
) -> OutPort:
    def modified(x: Term, body: SourceGraph | None) -> Term:
        return Term(b, node.inline(body, [x.port])[0]) if body else x

    q, k, v = (Term(b, port).widened() for port in (queries, keys, values))
    shared = q.size(1).count_up() / (q.size(1) / k.size(1))
    if queries.dims[1] != keys.dims[1] or b.graph.resizable:
        k, v = k.take(shared, 1), v.take(shared, 1)
    factor = 1 / q.size(3).to(q.port.dtype).apply(ops.Sqrt()) if scale is None else scale
    scores = q.apply(ops.MatMul(transpose_b=True), k) * factor
    scores = scores.to(dtype_of(softmax_precision)) if softmax_precision else scores
    weights = modified(modified(scores, score_mod).apply(ops.Softmax()), prob_mod)
    return weights.to(v.port.dtype).apply(ops.MatMul(), v).to(queries.dtype).port
