"""Fusing two products with a Softmax between them."""

import string
from typing import Literal

import numpy as np

import graphport_ops as ops
from graphport import Builder, Decline, DType, Match, Node, OutPort, replacement
from graphport.patterns import constant, either, op, value
from graphport_ops import build
from graphport_transforms.attention.scores import read_scores, scaled_operand
from graphport_transforms.helpers import FUSIONS, has, scalar

_SOFTMAX = op(ops.Softmax, value("scores", where=lambda x: x.dtype is DType.f32), name="softmax")
_GUARDED = op(ops.Select, op(ops.IsNaN, _SOFTMAX), constant(0), _SOFTMAX, name="guard")
_WEIGHTS = either(_SOFTMAX, _GUARDED, name="weights")
_VALUES = value("values")


@replacement(
    "fuse-attention",
    either(op((ops.MatMul, ops.Einsum), _WEIGHTS, _VALUES), op(ops.Einsum, _VALUES, _WEIGHTS)),
    group=FUSIONS,
    graph_condition=has(ops.Softmax),
)
def fuse_attention(b: Builder, match: Match) -> OutPort:
    """Replace Softmax(queries @ keys * scale + mask) @ values by Attention."""
    weights, softmax, guarded = match["weights"], match["softmax"], "guard" in match
    if weights.consumer_count > 1 or softmax.consumer_count > 1 + guarded:
        raise Decline("something else reads the weights")
    if weights.shape is None or weights.rank not in (3, 4) or weights.shape != softmax.shape:
        raise Decline("the scores are not of rank 3 or 4")
    if softmax.node.op_as(ops.Softmax).axis % weights.rank != weights.rank - 1:
        raise Decline("the Softmax is not over the last axis")
    if (scores := read_scores(b, match["scores"])) is None:
        raise Decline("the scores are no scaled and masked product, or something else reads them")

    operands, result = _labelled(scores.product)
    *lead, row, column = list(result)
    (queries, of_queries), (keys, of_keys) = sorted(operands, key=lambda pair: row not in pair[1])
    inner = "".join(set(of_queries) - {*lead, row})
    scale, inputs = scores.scale, []
    for x, labels, own in ((queries, of_queries, row), (keys, of_keys, column)):
        while x.consumer_count == 1 and (scaled := scaled_operand(x)):
            x, scale = scaled[0], scale * scaled[1]
        inputs.append(_ordered(b, x, labels, [*lead, own, inner]))

    operands, result = _labelled(match.root)
    (_, own), (values, labels) = sorted(operands, key=lambda pair: pair[0] is not weights)
    *lead, row, column = list(own)
    inner = "".join(set(labels) - {*lead, column})
    inputs.append(_ordered(b, values, labels, [*lead, column, inner]))
    _require_plain(*inputs)

    if scores.mask is not None:
        mask = _as_flags(scores.mask.port)
        inputs.append(build.unsqueeze(b, mask, range(weights.rank - mask.rank)))
    added = [1] * (weights.rank == 3)
    rule: Literal["zero", "nan"] = "zero" if guarded or scores.mask is None else "nan"
    attention = ops.Attention(scale=scale, soft_cap=scores.soft_cap, blind_rows=rule)
    y = b.add(attention, *(build.unsqueeze(b, x, added) for x in inputs))
    return _ordered(b, build.squeeze(b, y, added), "".join((*lead, row, inner)), list(result))


def _labelled(product: Node) -> tuple[list[tuple[OutPort, str]], str]:
    """A product's operands with a letter for each axis, and the letters of its result."""
    op, operands = product.op, product.sources
    ranks = [len(x.shape or ()) for x in (*operands, product.out_port())]
    if len(set(ranks)) > 1 or ranks[0] not in (3, 4):
        raise Decline("the operands of a product differ in rank")
    if isinstance(op, ops.MatMul):
        lead = string.ascii_uppercase[: ranks[0] - 2]
        terms = [
            lead + ("ki" if op.transpose_a else "ik"),
            lead + ("jk" if op.transpose_b else "kj"),
        ]
        result = lead + "ij"
    else:
        terms, result = product.op_as(ops.Einsum).spelled_out(ranks[:2])
    return list(zip(operands, terms, strict=True)), result


def _ordered(b: Builder, x: OutPort, labels: str, wanted: list[str]) -> OutPort:
    if sorted(labels) != sorted(wanted) or len(set(labels)) < len(labels):
        raise Decline("a product does not pair the axes as attention does")
    order = [labels.index(label) for label in wanted]
    if isinstance(earlier := x.node.op, ops.Transpose):
        x, order = x.node.sources[0], [earlier.order[axis] for axis in order]
    return x if order == sorted(order) else b.add(ops.Transpose(order=order), x)


def _require_plain(queries: OutPort, keys: OutPort, values: OutPort) -> None:
    """The products may broadcast where Attention does not."""
    if any(0 in x.dims for x in (queries, keys, values)):
        raise Decline("an operand is empty")
    sizes = [(queries.dims[-1], keys.dims[-1]), (keys.dims[-2], values.dims[-2])]
    if queries.rank == 4:
        sizes.append((keys.dims[1], values.dims[1]))
        if not all(isinstance(x.dims[1], int) for x in (queries, keys, values)):
            raise Decline("the number of heads is open")
        if keys.dims[1] not in (1, queries.dims[1]):
            raise Decline("the queries are broadcast along the heads")
    if any((first == 1) != (second == 1) for first, second in sizes):
        raise Decline("a product broadcasts the features, the keys or their heads")
    for x in (queries, keys, values):
        while isinstance(x.node.op, ops.Transpose | ops.Reshape):
            x = x.node.sources[0]
        if isinstance(x.node.op, ops.Dequantize):
            raise Decline("the products are quantized")


def _as_flags(mask: OutPort) -> OutPort:
    if isinstance(mask.node.op, ops.Select):
        flags, *choices = mask.node.sources
        if [scalar(choice, flags) for choice in choices] == [0, -np.inf]:
            return flags
    return mask
