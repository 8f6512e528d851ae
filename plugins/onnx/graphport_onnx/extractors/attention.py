"""What transformers need, beyond the operators that ONNX defines as functions."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, Extraction, ModelError, OutPort, SourceGraph, extractor
from graphport_onnx.extractors.common import positions
from graphport_onnx.values import dtype_of
from graphport_ops import build, checks
from graphport_ops.terms import Term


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
