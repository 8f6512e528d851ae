"""Keeping onnxruntime from fusing two nodes where its result would be wrong or would not run."""

from collections.abc import Callable

import numpy as np

import graphport_ops as ops
from graphport import DType, InPort, Node, Op, OutPort, dims
from graphport_onnx.workarounds import BOTH, OLD, defect, late_pass
from graphport_ops.terms import Term
from graphport_ops.workarounds import Defect, Example

_SQUARE = np.cos(np.arange(9, dtype=np.float32)).reshape(3, 3)
_CUBE = np.stack([_SQUARE, -_SQUARE, _SQUARE.T])
_SCALING = (ops.Multiply, ops.Divide)

Rule = Callable[[Node, InPort], bool]
"""Takes a node and an input that reads it, and tells whether the two must stay apart."""
_RULES: dict[Rule, Defect] = {}


def _apart(why: Defect) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES[rule] = why
        return rule

    return register


def _are(first: Node, consumer: InPort, *kinds: type[Op] | tuple[type[Op], ...]) -> bool:
    return isinstance(first.op, kinds[0]) and isinstance(consumer.node.op, kinds[1])


def _rank(port: OutPort) -> int:
    return len(port.shape or ())


def _scalar_adds_axes(node: Node) -> bool:
    pairs = (node.sources, node.sources[::-1])
    return any(c.type.size == 1 and c.value is not None and _rank(c) > _rank(x) for c, x in pairs)


@_apart(
    defect(
        BOTH,
        "turns 1 / x * y into y / x, even for integers and if the 1 adds axes",
        Example(lambda x: 1 / x * (x + 7), [1, 2]),
    )
)
def _reciprocal(first: Node, consumer: InPort) -> bool:
    if not _are(first, consumer, ops.Divide, ops.Multiply) or first.sources[0].type.size != 1:
        return False
    one = first.sources[0].value
    return one is not None and one.item() == 1 and (one.dtype.kind in "iu" or one.ndim > 0)


@_apart(
    defect(
        BOTH,
        "cannot load a Clip after a Relu of integers",
        Example(lambda x: x.apply(ops.Relu()).apply(ops.Clamp(min=-3, max=5)), np.int32(9)),
    )
)
def _clamped_integers(first: Node, consumer: InPort) -> bool:
    return _are(first, consumer, ops.Relu, ops.Clamp) and consumer.source.dtype.is_integer


@_apart(
    defect(
        BOTH,
        "misreads a transposed matrix that it multiplies by a vector",
        Example(lambda x: x.transpose(0, 2, 1).apply(ops.MatMul(), _SQUARE[0]), _CUBE),
    )
)
def _transposed_with_vector(first: Node, consumer: InPort) -> bool:
    transposed = first.sources[0].node if isinstance(first.op, ops.Convert) else first
    return _are(transposed, consumer, ops.Transpose, ops.MatMul) and any(
        _rank(port) < 2 for port in consumer.node.sources
    )


@_apart(
    defect(
        BOTH,
        "takes a Gather of a Range for a Slice, even if the indices change sign",
        Example(lambda x, n: x.take(n.apply(ops.Range(), 2, 1)), [1.0, 2.0, 3.0], -2),
    )
)
def _gathered_range(first: Node, consumer: InPort) -> bool:
    if not _are(first, consumer, ops.Range, ops.Gather) or consumer.index != 1:
        return False
    known = [port.elements for port in first.sources]
    return any(n is None or dims.bounds(n.item())[0] < 0 for n in known)


@_apart(
    defect(
        OLD,
        "loses the axes that a scalar factor adds to a matrix product",
        Example(lambda x: x.apply(ops.MatMul(), x) * [[[2.0]]], _SQUARE),
    )
)
def _scaled_product(first: Node, consumer: InPort) -> bool:
    if _are(first, consumer, _SCALING, ops.MatMul):
        return _scalar_adds_axes(first)
    return _are(first, consumer, ops.MatMul, _SCALING) and _scalar_adds_axes(consumer.node)


@_apart(
    defect(
        OLD,
        "fuses products and sigmoids of f64 into layers that it has only for f32",
        Example(
            lambda x: [x.apply(ops.MatMul(), x) * 0.5, x * x.apply(ops.Sigmoid())],
            _SQUARE.astype(np.float64),
        ),
    )
)
def _doubles(first: Node, consumer: InPort) -> bool:
    return consumer.source.dtype is DType.f64 and (
        _are(first, consumer, (*_SCALING, ops.Transpose, ops.Convert), ops.MatMul)
        or _are(first, consumer, (ops.MatMul, ops.Sigmoid), _SCALING)
    )


def _normalized_product(x: Term) -> Term:
    return x.apply(ops.MatMul(), _SQUARE).apply(ops.BatchNorm(), *_SQUARE, [1.0] * 3)


@_apart(
    defect(
        OLD,
        "folds a BatchNorm into a matrix product whatever their axes are",
        Example(_normalized_product, _CUBE),
    )
)
def _batch_norm(first: Node, consumer: InPort) -> bool:
    if not isinstance(consumer.node.op, ops.BatchNorm):
        return False
    while isinstance(first.op, ops.Reshape | ops.Transpose):
        first = first.sources[0].node
    return isinstance(first.op, ops.MatMul)


@_apart(
    defect(
        OLD,
        "fuses a sum into a layer normalization of several axes, and then fails",
        Example(lambda x: (x + abs(x)).apply(ops.LayerNorm(axis=1), _SQUARE, _SQUARE), _CUBE),
    )
)
def _skip_connection(first: Node, consumer: InPort) -> bool:
    op, last = consumer.node.op, (-1, _rank(consumer.source) - 1)
    return isinstance(first.op, ops.Add) and isinstance(op, ops.LayerNorm) and op.axis not in last


@_apart(
    defect(
        OLD,
        "skips a Cast that loses digits, if a Cast to boolean follows",
        Example(lambda x: x.to(DType.i32).to(DType.boolean).to(DType.f32), [0.5, 1.5]),
    )
)
def _cast_to_boolean(first: Node, consumer: InPort) -> bool:
    casts = _are(first, consumer, ops.Convert, ops.Convert)
    return casts and consumer.node.out_port().dtype is DType.boolean


_READERS = (*_SCALING, ops.Clamp, ops.MatMul, ops.Gather, ops.BatchNorm, ops.LayerNorm, ops.Convert)


@late_pass("onnx-false-fusions", _READERS, *_RULES.values())
def false_fusions(node: Node) -> None:
    """Put a barrier between two nodes that onnxruntime would wrongly fuse."""
    for consumer in node.in_ports:
        first = consumer.source.node
        if first.sources and any(rule(first, consumer) for rule in _RULES):
            consumer.insert(ops.Barrier())
