"""onnxruntime's fused attention. Heads are laid out as [batch, heads, tokens, size] throughout."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, Extraction, ModelError, OutPort, UnsupportedError, extractor
from graphport_onnx.extractors.attention import as_heads, joined_heads
from graphport_onnx.extractors.common import Ints, given
from graphport_onnx.extractors.ort_quantized import matmul_to_float
from graphport_ops import build, checks
from graphport_ops.terms import Term

_SHARED_BUFFER = "past_sequence_length, for a buffer shared with the present, is not supported"


def _width(x: OutPort, what: str) -> int:
    if not isinstance(size := x.dims[-1], int):
        raise UnsupportedError(f"the last size of its {what} must be fixed")
    return size


def _attended(op: ops.Attention, q: Term, k: Term, v: Term, mask: Term | None) -> OutPort:
    """In f32 at least. A scale of 0 means 1 / sqrt(the size of a head)."""
    op = op.replace(scale=op.scale or None, blind_rows="nan")
    y = q.widened().apply(op, k.widened(), v.widened(), *([] if mask is None else [mask]))
    return joined_heads(y.to(v.port.dtype)).port


def _kept_keys(mask: Term, key: Term) -> Term:
    """A padding mask in any of its layouts, as booleans that broadcast against the scores."""
    if mask.port.rank in (2, 3):
        return (mask > 0).unsqueeze([1, 2] if mask.port.rank == 2 else [1])
    length, rows = mask.port.dims[0] if mask.port.rank == 1 else None, key.port.dims[0]
    fixed = isinstance(length, int) and isinstance(rows, int)
    if length is None or (fixed and length not in (rows, 2 * rows)):
        raise UnsupportedError(f"a mask of {mask.port.type} is not supported")
    # A vector holds where each row ends, and then perhaps where each begins.
    batch, mask = key.size(0), mask.to(DType.i64)
    both, index = mask.apply(ops.Concat(axis=0), mask * 0), batch.count_up()
    end, begin = (both.take(rows).unsqueeze([1, 2, 3]) for rows in (index, index + batch))
    keys = key.size(2).count_up()
    return (keys >= begin) & (keys < end)


def _penalty(
    query: Term,
    key: Term,
    mask: OutPort | None,
    filler: float,
    bias: OutPort | None,
    past: Term | int | None,
) -> Term | None:
    """With `past`, the number of cached tokens, a query sees no key after its own."""
    if not mask and not bias and past is None:
        return None
    b, dtype = query.b, checks.working_type(query.port)
    penalty, lowest = Term(b, b.constant(0, dtype)), -dtype.largest
    if mask:
        penalty = _kept_keys(Term(b, mask), key).select(penalty, max(filler, lowest))
    if past is not None:
        queries = query.size(2).count_up().unsqueeze([1])
        # The last query sees every key, even where there are more keys than queries.
        seen = (key.size(2).count_up() <= queries + past) | queries.equals(query.size(2) - 1)
        penalty = seen.select(penalty, lowest)
    return penalty + build.cast(b, bias, dtype) if bias else penalty


def _self_attention(
    projected: Term,
    sizes: Ints,
    heads: int,
    mask: OutPort | None,
    past: OutPort | None,
    bias: OutPort | None,
    causal: int,
    scale: float,
    filler: float,
    node: Extraction,
) -> list[OutPort]:
    b, sizes = projected.b, sizes or [_width(projected.port, "weights") // 3] * 3
    if len(sizes) != 3:
        raise ModelError(f"its qkv_hidden_sizes {list(sizes)} are not three")
    query, key, value = (as_heads(part, heads) for part in projected.split(sizes, -1))
    if past:
        key = Term(b, past).take(0).apply(ops.Concat(axis=2), key)
        value = Term(b, past).take(1).apply(ops.Concat(axis=2), value)
    cached = Term(b, past).size(3) if past else 0
    penalty = _penalty(query, key, mask, filler, bias, cached if causal else None)
    outputs = [_attended(ops.Attention(scale=scale), query, key, value, penalty)]
    if node.uses_output(1):
        outputs.append(key.unsqueeze([0]).apply(ops.Concat(axis=0), value.unsqueeze([0])).port)
    return outputs


@extractor("com.microsoft.Attention")
def attention(
    b: Builder,
    x: OutPort,
    weights: OutPort,
    bias: OutPort | None = None,
    mask: OutPort | None = None,
    past: OutPort | None = None,
    score_bias: OutPort | None = None,
    *others: OutPort | None,
    node: Extraction,
    num_heads: int,
    qkv_hidden_sizes: Ints = (),
    unidirectional: int = 0,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    do_rotary: Literal[0] = 0,
    rotary_embedding_dim: Literal[0] = 0,
    past_present_share_buffer: Literal[0] = 0,
) -> list[OutPort]:
    if others:
        raise UnsupportedError(_SHARED_BUFFER)
    projected = Term(b, x).apply(ops.MatMul(), weights)
    projected = projected + bias if bias else projected
    settings = unidirectional, scale, mask_filter_value, node
    return _self_attention(
        projected, qkv_hidden_sizes, num_heads, mask, past, score_bias, *settings
    )


@extractor("com.microsoft.QAttention")
def quantized_attention(
    b: Builder,
    x: OutPort,
    weights: OutPort,
    bias: OutPort,
    x_scale: OutPort,
    w_scale: OutPort,
    mask: OutPort | None = None,
    x_zero: OutPort | None = None,
    w_zero: OutPort | None = None,
    past: OutPort | None = None,
    *,
    node: Extraction,
    num_heads: int,
    unidirectional: int = 0,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
    do_rotary: Literal[0] = 0,
    past_present_share_buffer: Literal[0] = 0,
) -> list[OutPort]:
    projected = Term(b, matmul_to_float(b, x, weights, x_scale, w_scale, x_zero, w_zero, bias))
    settings = unidirectional, scale, mask_filter_value, node
    return _self_attention(projected, (), num_heads, mask, past, None, *settings)


@extractor("com.microsoft.MultiHeadAttention")
def multi_head_attention(
    b: Builder,
    query: OutPort,
    key: OutPort | None = None,
    value: OutPort | None = None,
    bias: OutPort | None = None,
    mask: OutPort | None = None,
    score_bias: OutPort | None = None,
    past_key: OutPort | None = None,
    past_value: OutPort | None = None,
    *others: OutPort | None,
    num_heads: int,
    unidirectional: int = 0,
    scale: float = 0.0,
    mask_filter_value: float = -10000.0,
) -> list[OutPort]:
    """A key and a value of rank 4 are heads already, and have had their bias."""
    if others:
        raise UnsupportedError(_SHARED_BUFFER)
    if not key or not value:
        raise UnsupportedError("packed queries, keys and values are not supported")
    if bool(past_key) != bool(past_value) or (past_key and key.rank == 4):
        raise ModelError("a past needs both keys and values, and new ones of rank 3")
    parts = [Term(b, port) for port in (query, key, value)]
    if bias:
        width = _width(query, "query")
        biases = Term(b, bias).split([width, width, _width(bias, "bias") - 2 * width], -1)
        parts = [x + own if x.port.rank == 3 else x for x, own in zip(parts, biases, strict=True)]
    q = as_heads(parts[0], num_heads)
    k, v = (x if x.port.rank == 4 else as_heads(x, num_heads) for x in parts[1:])
    if past_key and past_value:
        k = Term(b, past_key).apply(ops.Concat(axis=2), k)
        v = Term(b, past_value).apply(ops.Concat(axis=2), v)
    cached = Term(b, past_key).size(2) if past_key else 0
    past = cached if unidirectional else None
    penalty = _penalty(q, k, mask, mask_filter_value, score_bias, past)
    return [_attended(ops.Attention(scale=scale), q, k, v, penalty), k.port, v.port]


def _rotated(x: Term, positions: Term, cosines: OutPort, sines: OutPort, interleaved: int) -> Term:
    """Rotate pairs of each head's first features. `positions` is [batch, tokens]."""
    b, size, half = x.b, _width(x.port, "heads"), _width(cosines, "cosines")
    if 2 * half > size:
        raise ModelError(f"it has {half} angles for heads of {size} features")
    angles = (Term(b, table).take(positions) for table in (cosines, sines))
    return x.apply(ops.RotaryEmbedding(interleaved=bool(interleaved)), *angles)


@extractor("com.microsoft.RotaryEmbedding")
def rotary_embedding(
    b: Builder,
    x: OutPort,
    position_ids: OutPort,
    cosines: OutPort,
    sines: OutPort,
    *,
    interleaved: int = 0,
    num_heads: int = 0,
    rotary_embedding_dim: int = 0,
    is_packed_batching: Literal[0] = 0,
    scale: float = 1.0,
) -> OutPort:
    """`position_ids` has a position for each token, or only that of the first."""
    rotated = 2 * _width(cosines, "cosines")
    if scale != 1:
        raise UnsupportedError(f"the scale {scale} is not supported")
    heads = Term(b, x)
    if x.rank != 4:
        heads = as_heads(heads, num_heads or _width(x, "input") // rotated)
    if rotated != (rotary_embedding_dim or _width(heads.port, "heads")):
        raise UnsupportedError("its tables must have one angle for each pair that it rotates")
    positions = Term(b, position_ids)
    if position_ids.rank < 2:
        positions = (heads.size(2).count_up() + positions).unsqueeze([0])
    result = _rotated(heads, positions, cosines, sines, interleaved)
    return (result if x.rank == 4 else joined_heads(result)).port


def _cache(past: OutPort | None, new: Term, cached: Term, total: Term) -> Term:
    """Each row's first `cached` past tokens, then the new ones, then zeros.

    The result is `total` long, or as long as the past if that is a buffer with room to spare.
    """
    b, count = new.b, new.size(2)
    room = Term(b, past).size(2) if past else count * 0
    pool = Term(b, past).apply(ops.Concat(axis=2), new) if past else new
    pool = pool.apply(ops.Pad(), [0] * 4, [0, 0, 1, 0]).transpose(0, 2, 1, 3)
    slots = total.at_least(room).count_up()
    index = (slots < cached).select(slots, (slots - cached).at_most(count) + room)
    return pool.apply(ops.GatherND(batch_dims=1), index.unsqueeze([2])).transpose(0, 2, 1, 3)


@extractor("com.microsoft.GroupQueryAttention")
def group_query_attention(
    b: Builder,
    query: OutPort,
    key: OutPort | None = None,
    value: OutPort | None = None,
    past_key: OutPort | None = None,
    past_value: OutPort | None = None,
    last_positions: OutPort | None = None,
    total_length: OutPort | None = None,
    cosines: OutPort | None = None,
    sines: OutPort | None = None,
    position_ids: OutPort | None = None,
    score_bias: OutPort | None = None,
    *others: OutPort | None,
    num_heads: int,
    kv_num_heads: int,
    scale: float = 0.0,
    softcap: float = 0.0,
    local_window_size: int = -1,
    do_rotary: int = 0,
    rotary_interleaved: int = 0,
    causal: Literal[1] = 1,
    smooth_softmax: Literal[-1, 0] = 0,
    qk_output: Literal[0] = 0,
    sliding_window_cache: Literal[0] = 0,
    k_quant_type: Literal["NONE"] = "NONE",
    v_quant_type: Literal["NONE"] = "NONE",
) -> list[OutPort]:
    """Without a key and a value, the query holds all three. Rows are padded at their end."""
    if others:
        raise UnsupportedError("head_sink and the inputs after it are not supported")
    if not last_positions or not total_length:
        raise ModelError("seqlens_k or total_sequence_length is missing")
    if kv_num_heads < 1 or num_heads % kv_num_heads:
        raise ModelError(f"{num_heads} heads cannot share {kv_num_heads} keys")
    counts = num_heads, kv_num_heads, kv_num_heads
    if key and value:
        parts = [Term(b, port) for port in (query, key, value)]
    else:
        size = _width(query, "query") // sum(counts)
        parts = Term(b, query).split([count * size for count in counts], -1)
    q, k, v = map(as_heads, parts, counts)
    count, total = q.size(2), Term(b, build.as_scalar(b, total_length)).to(DType.i64)
    lengths = Term(b, last_positions).to(DType.i64).reshape(-1, 1) + 1
    is_prompt = count.equals(total)
    cached = is_prompt.select(0, lengths - count)
    positions = cached + count.count_up()
    if do_rotary:
        if not cosines or not sines:
            raise ModelError("do_rotary needs tables of cosines and sines")
        angles = positions
        if position_ids:  # A prompt counts on from the very first.
            stated = Term(b, position_ids)
            angles = is_prompt.select(positions + stated.reshape(-1).take(0), stated)
        q, k = (_rotated(x, angles, cosines, sines, rotary_interleaved) for x in (q, k))
    k, v = _cache(given(past_key), k, cached, total), _cache(given(past_value), v, cached, total)

    keys, values = (Term(b, build.slice_axis(b, x.port, 2, 0, total.port)) for x in (k, v))
    slots, positions = total.count_up(), positions.unsqueeze([1, 3])
    seen = (slots <= positions) & (slots < lengths.unsqueeze([1, 3]))
    if local_window_size >= 0:
        seen &= slots > positions - local_window_size
    dtype = checks.working_type(q.port)
    bias = build.cast(b, score_bias, dtype) if score_bias else b.constant(0, dtype)
    op, penalty = ops.Attention(scale=scale, soft_cap=softcap), seen.select(bias, -dtype.largest)
    return [_attended(op, q, keys, values, penalty), k.port, v.port]
