"""Operators that count values."""

from itertools import pairwise
from typing import Literal

import numpy as np

import graphport_ops as ops
from graphport import Array, Builder, DType, ModelError, OutPort, extractor
from graphport_onnx.extractors.common import Floats, Ints
from graphport_ops import build
from graphport_ops.terms import Term


@extractor("Unique", since=11)
def unique(b: Builder, x: OutPort, *, axis: int | None = None, sorted: int = 1) -> list[OutPort]:
    slices = build.as_vector(b, x) if axis is None else x
    return b.add_node(ops.Unique(axis=axis or 0, sorted=bool(sorted)), slices).out_ports


@extractor("TfIdfVectorizer", since=9)
def tf_idf_vectorizer(
    b: Builder,
    x: OutPort,
    *,
    max_gram_length: int,
    max_skip_count: int,
    min_gram_length: int,
    mode: Literal["TF", "IDF", "TFIDF"],
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints,
    weights: Floats = (),
) -> OutPort:
    if not 0 <= max_skip_count <= 1024:
        raise ModelError(f"its max_skip_count is {max_skip_count}, but must be from 0 to 1024")
    tokens = Term(b, x).to(DType.i64).unsqueeze([0] if x.rank == 1 else [])
    indices: list[int] = []
    columns, done = [], 0
    for length, (start, stop) in enumerate(pairwise([*ngram_counts, len(pool_int64s)]), 1):
        grams = np.array(pool_int64s[start:stop], np.int64).reshape(-1, length)
        if len(grams) and min_gram_length <= length <= max_gram_length:
            columns.append(_occurrences(tokens, grams, max_skip_count if length > 1 else 0).port)
            indices += ngram_indexes[done : done + len(grams)]
        done += len(grams)
    width = max(ngram_indexes) + 1
    y = Term(b, build.full(b, build.vector(b, tokens.size(0).port, width), 0, DType.f32))
    if columns:
        counts = Term(b, b.add(ops.Concat(axis=1), *columns))
        where = b.add(ops.Broadcast(), indices, counts.shape().port)
        y = y.apply(ops.ScatterElements(axis=1, reduction="sum"), where, counts)
    if mode == "IDF":
        y = y.at_most(1)
    if weights and mode != "TF":
        y *= list(weights[:width])
    return build.squeeze(b, y.port, [0] if x.rank == 1 else [])


def _occurrences(tokens: Term, grams: Array, most_skips: int) -> Term:
    """How often each n-gram occurs in each row, with up to so many tokens between its own."""
    b, count = tokens.b, tokens.size(1)
    steps = np.arange(1, most_skips + 2).reshape(-1, 1, 1) * np.arange(grams.shape[1])
    indices = count.count_up().unsqueeze([1]) + b.constant(steps)
    indices = indices.reshape(-1, 1, grams.shape[1])
    matches = tokens.take(indices.at_most(count - 1), 1).equals(grams) & (indices < count)
    return matches.apply(ops.ReduceMin(), [3]).to(DType.f32).sum(1)
