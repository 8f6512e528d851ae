"""Dense layers that are written as an Einsum, as Keras writes those of a transformer."""

import math

import graphport_ops as ops
from graphport import Builder, Decline, Match, OutPort, patterns, replacement
from graphport_ops.terms import Term
from graphport_transforms.compact_weights import MIN_ELEMENTS

_WEIGHTS = patterns.constant(
    name="weights", where=lambda port: port.dtype.is_float and (port.type.size or 0) >= MIN_ELEMENTS
)


@replacement(
    "einsum-layers",
    patterns.op(ops.Einsum, patterns.value("x"), _WEIGHTS),
    phase="front",
    graph_condition=lambda graph, context: bool(context.options["compress"]),
    run_after=["stateful"],
)
def einsum_layers(b: Builder, match: Match) -> OutPort:
    """With --compress, write an Einsum that applies weights as a MatMul, to compress them."""
    x, weights = match["x"], match["weights"]
    (left, right), output = match.root.op_as(ops.Einsum).spelled_out([x.rank, weights.rank])
    summed = [letter for letter in right if letter in left]
    rows, columns = ([c for c in term if c not in summed] for term in (left, right))
    sizes = {c: n for c, n in zip(right, weights.dims, strict=True) if isinstance(n, int)}
    if len(set(left)) < len(left) or len(sizes) < len(right) or not (summed and columns):
        raise Decline("it takes a diagonal, or has no matrix of weights")
    if sorted(rows + columns) != sorted(output):
        raise Decline("it has a batch of weights, or sums over one operand alone")
    if any(x.dims[left.index(letter)] != sizes[letter] for letter in summed):
        raise Decline("a summed size is not known to be that of the weights")
    inner, kept = math.prod(sizes[letter] for letter in summed), range(len(rows))
    matrix = Term(b, weights).transpose(*map(right.index, summed + columns)).reshape(inner, -1)
    y = Term(b, x).transpose(*map(left.index, rows + summed))
    if len(summed) > 1:
        y = y.reshape(y.shape(kept), inner)
    y = y.apply(ops.MatMul(), matrix)
    if len(columns) > 1:
        y = y.reshape(y.shape(kept), *(sizes[letter] for letter in columns))
    return y.transpose(*map((rows + columns).index, output)).port
