"""What transformers are made of. Heads are laid out as [batch, heads, tokens, features]."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from graphport import Array, Builder, DType, ModelError, Op, OutPort, ShapeError, TensorType, dims
from graphport_ops import build
from graphport_ops.checks import (
    broadcast_shapes,
    merge,
    normalize_axis,
    require_one_of,
    same_dtype,
    widened,
)
from graphport_ops.operators.activations import Softmax
from graphport_ops.operators.elementwise import Power, Sqrt, Tanh
from graphport_ops.operators.matrices import MatMul
from graphport_ops.operators.movement import Concat
from graphport_ops.operators.reductions import ReduceMax, ReduceMean
from graphport_ops.operators.shaping import Reshape
from graphport_ops.terms import Term


class Attention(Op):
    """Softmax(queries @ keys * scale + mask) @ values, for each head. The mask is optional.

    Keys and values may have fewer heads than the queries: each serves a run of them. The mask
    broadcasts to the scores; a boolean one is true where a query sees a key. A cache is a Concat
    before the keys and one before the values.
    """

    scale: float | None = None
    """By default 1 / sqrt(features)."""
    causal: bool = False
    """Query i sees only the keys up to i."""
    soft_cap: float = 0.0
    """If not 0, scores become tanh(scores / soft_cap) * soft_cap, before the mask."""
    blind_rows: Literal["zero", "nan"] = "zero"
    """What a query gets whose mask is false or -inf for every key."""

    def infer(
        self, queries: OutPort, keys: OutPort, values: OutPort, mask: OutPort | None = None
    ) -> TensorType:
        require_one_of("blind_rows", self.blind_rows, ("zero", "nan"))
        if any(port.rank != 4 for port in (queries, keys, values)) or (mask and mask.rank > 4):
            raise ShapeError("it needs inputs laid out as [batch, heads, tokens, features]")
        dtype = same_dtype(queries, keys, values, mask if mask and mask.dtype.is_float else None)
        if not dtype.is_float or (mask and mask.dtype not in (dtype, DType.boolean)):
            raise ModelError("it needs floats, and a mask of those or of booleans")
        (_, heads, count, size), (_, shared, length, key_size) = queries.dims, keys.dims
        merge(size, key_size, "the features of the queries and the keys")
        merge(shared, values.dims[1], "the heads of the keys and the values")
        length = merge(length, values.dims[2], "the numbers of keys and values")
        if isinstance(heads, int) and isinstance(shared, int) and (not shared or heads % shared):
            raise ShapeError(f"{heads} heads cannot share {shared} keys")
        (batch,) = broadcast_shapes(*(port.dims[:1] for port in (queries, keys, values))) or ()
        if mask:
            broadcast_shapes((batch, heads, count, length), mask.shape)
        return TensorType(dtype, (batch, heads, count, values.dims[3]))

    def evaluate(
        self, queries: Array, keys: Array, values: Array, mask: Array | None = None
    ) -> Array:
        group = queries.shape[1] // keys.shape[1]
        keys, values = (np.repeat(widened(x), group, 1) for x in (keys, values))
        scale = queries.shape[3] ** -0.5 if self.scale is None else self.scale
        scores = widened(queries) @ keys.swapaxes(2, 3) * scale
        if self.soft_cap:
            scores = np.tanh(scores / self.soft_cap) * self.soft_cap
        if mask is not None:
            scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
        if self.causal:
            scores = np.where(np.tri(*scores.shape[2:]) > 0, scores, -np.inf)
        top = scores.max(3, keepdims=True, initial=-np.inf)
        with np.errstate(invalid="ignore"):
            weights = np.exp(scores - top)
            result: Array = weights / weights.sum(3, keepdims=True) @ values
        return np.where(top == -np.inf, 0, result) if self.blind_rows == "zero" else result

    def decompose(self, b: Builder, *inputs: OutPort) -> OutPort:
        return self.around(self._spelled_out, b, *inputs)

    def around(
        self,
        attend: Callable[[Term, Term, Term, Term | None], Term],
        b: Builder,
        queries: OutPort,
        keys: OutPort,
        values: OutPort,
        mask: OutPort | None = None,
    ) -> OutPort:
        """Build it around a function that only adds its mask, and has no rule for blind rows."""
        q, k, v = (Term(b, port).widened() for port in (queries, keys, values))
        dtype, given = q.port.dtype, Term(b, mask).widened() if mask else None
        if self.causal:
            seen = k.size(2).count_up() <= q.size(2).count_up().unsqueeze([1])
            if given is not None and given.port.dtype.is_float:
                seen = seen.select(given, -np.inf)
            elif given is not None:
                seen &= given
            given = seen
        if given is None:
            return attend(q, k, v, None).to(queries.dtype).port
        given = given.unsqueeze(range(4 - given.port.rank))
        is_flag = given.port.dtype is DType.boolean
        zero = Term(b, b.constant(0, dtype))
        y = attend(q, k, v, given.select(zero, -dtype.largest) if is_flag else given)
        if mask and (is_flag or self.blind_rows == "zero") and may_blind(mask, self.causal):
            sees = given if is_flag else given >= -dtype.largest
            alive = sees.to(dtype).apply(ReduceMax(keep_dims=True), [3])
            if not is_flag:
                y = (alive > 0).select(y, 0)
            else:
                y *= alive if self.blind_rows == "zero" else (alive > 0).select(alive, np.nan)
        return y.to(queries.dtype).port

    def _spelled_out(self, q: Term, k: Term, v: Term, mask: Term | None) -> Term:
        """The heads of a group are stacked along the tokens, which spares copying their keys."""
        heads, shared = q.port.dims[1], k.port.dims[1]

        def stacked(x: Term) -> Term:
            return x if heads == shared else x.reshape(x.size(0), k.size(1), -1, x.size(3))

        def apart(x: Term) -> Term:
            return x if heads == shared else x.reshape(x.size(0), q.shape([1, 2]), x.size(3))

        scale = self.scale
        if scale is None and isinstance(size := q.port.dims[3], int) and not q.b.graph.resizable:
            scale = max(size, 1) ** -0.5
        scaled = q / q.size(3).to(q.port.dtype).apply(Sqrt()) if scale is None else q * scale
        scores = apart(stacked(scaled).apply(MatMul(transpose_b=True), k))
        if self.soft_cap:
            scores = (scores / self.soft_cap).apply(Tanh()) * self.soft_cap
        weights = (scores if mask is None else scores + mask).apply(Softmax(axis=-1))
        return apart(stacked(weights).apply(MatMul(), v))


def may_blind(mask: OutPort, causal: bool) -> bool:
    """Whether a mask of attention may leave a query without any key."""
    if (value := mask.value) is None:
        return True
    sees = np.atleast_1d(value if mask.dtype is DType.boolean else value > -np.inf)
    return not (sees[..., :1] if causal else sees).any(-1).all()


class RotaryEmbedding(Op):
    """Rotate pairs of each head's first features. Inputs: heads, cosines and sines.

    The cosines and sines are [batch, tokens, pairs], where the first two sizes may be 1.
    """

    interleaved: bool = False
    """A pair is two neighbours, not one feature from each half."""

    def infer(self, x: OutPort, cosines: OutPort, sines: OutPort) -> TensorType:
        if (x.rank, cosines.rank, sines.rank) != (4, 3, 3):
            raise ShapeError("it needs heads of rank 4, and cosines and sines of rank 3")
        pairs = merge(cosines.dims[2], sines.dims[2], "the numbers of cosines and sines")
        if not isinstance(pairs, int) or not isinstance(size := x.dims[3], int) or 2 * pairs > size:
            raise ShapeError(f"it cannot rotate {pairs} pairs of {x.dims[3]} features")
        broadcast_shapes(x.dims[::2], cosines.dims[:2], sines.dims[:2])
        return TensorType(same_dtype(x, cosines, sines), x.shape)

    def evaluate(self, x: Array, cosines: Array, sines: Array) -> Array:
        pairs, y = cosines.shape[2], np.array(widened(x))
        first, second = (
            (np.s_[..., : 2 * pairs : 2], np.s_[..., 1 : 2 * pairs : 2])
            if self.interleaved
            else (np.s_[..., :pairs], np.s_[..., pairs : 2 * pairs])
        )
        cos, sin = widened(cosines[:, None]), widened(sines[:, None])
        y[first], y[second] = y[first] * cos - y[second] * sin, y[second] * cos + y[first] * sin
        return y

    def decompose(self, b: Builder, x: OutPort, cosines: OutPort, sines: OutPort) -> OutPort:
        """As Llama and GPT-J spell it, which runtimes recognize."""

        def features(of: Term, *span: int) -> Term:
            return Term(b, build.slice_axis(b, of.port, 3, *span))

        def joined(first: Term, second: Term) -> Term:
            if not self.interleaved:
                return first.apply(Concat(axis=-1), second)
            pair = first.unsqueeze([4]).apply(Concat(axis=-1), second.unsqueeze([4]))
            return pair.apply(Reshape(special_zero=True), [0, 0, 0, 2 * pairs])

        pairs, whole = int(dims.bounds(cosines.dims[2])[0]), Term(b, x)
        rotated = whole if 2 * pairs == x.dims[3] else features(whole, 0, 2 * pairs)
        spans = (
            [(0, build.END, 2), (1, build.END, 2)] if self.interleaved else [(0, pairs), (pairs,)]
        )
        first, second = (features(rotated, *span) for span in spans)
        cos, sin = (joined(*[Term(b, port).unsqueeze([1])] * 2) for port in (cosines, sines))
        y = rotated * cos + joined(second * -1, first) * sin
        return (
            y if rotated is whole else y.apply(Concat(axis=-1), features(whole, 2 * pairs))
        ).port


class RMSNorm(Op):
    """x / sqrt(mean(x²) + epsilon) * scale, over the axes from `axis` on."""

    axis: int = -1
    epsilon: float = 1e-5

    def infer(self, x: OutPort, scale: OutPort) -> TensorType:
        if x.shape is not None:
            normalize_axis(self.axis, x.rank)
        broadcast_shapes(x.shape, scale.shape)
        return TensorType(same_dtype(x, scale), x.shape)

    def evaluate(self, x: Array, scale: Array) -> Array:
        x, axes = widened(x), tuple(range(self.axis % x.ndim, x.ndim))
        return np.asarray(x / np.sqrt((x * x).mean(axes, keepdims=True) + self.epsilon) * scale)

    def decompose(self, b: Builder, x: OutPort, scale: OutPort) -> OutPort:
        wide, axes = Term(b, x).widened(), list(range(self.axis % x.rank - x.rank, 0))
        power = wide.apply(Power(), 2).apply(ReduceMean(keep_dims=True), axes)
        return ((wide / (power + self.epsilon).apply(Sqrt())).to(x.dtype) * scale).port
