"""Keeping onnxruntime from fusing what only looks like a layer normalization."""

from collections.abc import Sequence

import numpy as np

import graphport_ops as ops
from graphport import Array, Node, Op, OutPort
from graphport_onnx.workarounds import BOTH, OLD, defect, late_pass
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example

_SQUARE = np.cos(np.arange(9, dtype=np.float32)).reshape(3, 3)


def _normalized(x: Term, keep_dims: bool, scale: Array) -> Term:
    mean = ops.ReduceMean(keep_dims=keep_dims)
    centered = x - x.apply(mean, [-1])
    deviation = (centered.apply(ops.Power(), 2).apply(mean, [-1]) + 1e-5).apply(ops.Sqrt())
    return centered / deviation * scale + scale


@late_pass(
    "onnx-false-normalizations",
    [ops.Sqrt],
    defect(
        BOTH,
        "takes steps for a layer normalization whatever axes their means have or keep",
        Example(lambda x: _normalized(x, False, _SQUARE[0]), _SQUARE),
    ),
    defect(
        OLD,
        "does so too where the scale has to be broadcast",
        Example(lambda x: _normalized(x, True, _SQUARE[0, 1:2]), _SQUARE),
    ),
)
def false_normalizations(node: Node) -> None:
    """Put a barrier into what resembles a layer normalization, but is none."""
    total = node.sources[0].node
    if not isinstance(total.op, ops.Add):
        return
    for variance, epsilon in (total.sources, total.sources[::-1]):
        if isinstance(variance.node.op, ops.ReduceMean):
            squares = _uncast(variance.node.sources[0]).node
            if isinstance(squares.op, ops.Power) and not _normalizes(
                node, variance.node, squares, epsilon
            ):
                node.in_port().insert(ops.Barrier())


def _uncast(port: OutPort) -> OutPort:
    return port.node.sources[0] if isinstance(port.node.op, ops.Convert) else port


def _normalizes(root: Node, variance: Node, squares: Node, epsilon: OutPort) -> bool:
    """Whether it is a true normalization of the last axis, with or without a mean."""
    base, exponent = squares.sources
    means = [variance]
    if isinstance((centered := _uncast(base).node).op, ops.Subtract):
        means += [p.node for p in centered.sources if isinstance(p.node.op, ops.ReduceMean)]
        if len(means) > 1 and means[-1].out_port() is not centered.sources[1]:
            return False
    last = [[-1], [len(base.shape or ()) - 1]]
    quotients = [c for c in root.out_port().consumers if isinstance(c.node.op, ops.Divide)]
    return (
        all(n.op_as(ops.Reduce).keep_dims and n.sources[1].ints() in last for n in means)
        and all(c.index == 1 and _has_plain_factors(c.node.out_port()) for c in quotients)
        and epsilon.constant is not None
        and epsilon.type.size == 1
        and exponent.value is not None
        and exponent.value.tolist() in (2, [2])
    )


def _has_plain_factors(y: OutPort, steps: Sequence[type[Op]] = (ops.Multiply, ops.Add)) -> bool:
    """Whether the scale and the bias that follow are vectors along the last axis."""
    for consumer in y.consumers if steps else ():
        node = consumer.node
        if isinstance(node.op, ops.Convert):
            if not _has_plain_factors(node.out_port(), steps):
                return False
        elif isinstance(node.op, steps[0]):
            factor = node.sources[1 - consumer.index].shape
            if y.shape is None or factor is None or (len(factor) <= 1 and factor != y.shape[-1:]):
                return False
            if not _has_plain_factors(node.out_port(), steps[1:]):
                return False
    return True
