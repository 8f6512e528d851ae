"""Fusing activations that are written out as x times a gate, in any order of operations."""

import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import graphport_ops as ops
from graphport import Context, DType, Graph, Node, Op, OutPort, graph_pass
from graphport_transforms.helpers import FUSIONS, only_consumer, replace, scalar

Polynomial: TypeAlias = dict[int, float]
"""The coefficient of each power."""

_ROUNDING = 2.0**-22
"""Exporters write constants such as 1/6 to seven digits, and some multiply two of them."""
_MAX_DEPTH = 6
_ROOT_OF_2_OVER_PI = math.sqrt(2 / math.pi)


class Form(NamedTuple):
    """An activation as x * outer(gate(inner(x)))."""

    op: Op
    inner: Polynomial
    outer: Polynomial


_GELU_FORMS: dict[Op, list[Form]] = {
    ops.Erf(): [
        Form(ops.Gelu(), {1: sign * math.sqrt(0.5)}, {0: 0.5, 1: sign * 0.5}) for sign in (1, -1)
    ],
    ops.Tanh(): [
        Form(
            ops.Gelu(approximate=True),
            {1: _ROOT_OF_2_OVER_PI, 3: 0.044715 * _ROOT_OF_2_OVER_PI},
            {0: 0.5, 1: 0.5},
        )
    ],
}


@graph_pass("fuse-gelu", group=FUSIONS, run_before=["transpose-removal"])
def fuse_gelu(graph: Graph, context: Context) -> None:
    """Replace a GELU that is written out with Erf or Tanh by one node."""
    for gate in graph.nodes(ops.Erf, ops.Tanh):
        _fuse(gate, gate.sources[0], _GELU_FORMS.get(gate.op, []))


@graph_pass("fuse-swish", group=FUSIONS)
def fuse_swish(graph: Graph, context: Context) -> None:
    """Replace x * Sigmoid(x) by Swish."""
    for gate in graph.nodes(ops.Sigmoid):
        _fuse(gate, gate.sources[0], [Form(ops.Swish(), {1: 1}, {1: 1})])


@graph_pass("fuse-hard-swish", group=FUSIONS)
def fuse_hard_swish(graph: Graph, context: Context) -> None:
    """Replace x * Clamp(x + 3, 0, 6) / 6, in any of its spellings, by HardSwish."""
    for gate in graph.nodes(ops.HardSigmoid, ops.Clamp, ops.Minimum, ops.Maximum, ops.Relu):
        if isinstance(op := gate.op, ops.HardSigmoid):
            if op.alpha:
                inner = {0: (0.5 - op.beta) / op.alpha, 1: 1 / 6 / op.alpha}
                _fuse(gate, gate.sources[0], [Form(ops.HardSwish(), inner, {1: 1})])
            continue
        argument, low, high = _clamped(gate.out_port())
        if high == math.inf or low == -math.inf:
            argument, first_low, first_high = _clamped(argument)
            low, high = max(low, first_low), min(high, first_high)
        if low == 0 and 0 < high < math.inf:
            _fuse(
                gate, argument, [Form(ops.HardSwish(), {0: high / 2, 1: high / 6}, {1: 1 / high})]
            )


def _clamped(port: OutPort) -> tuple[OutPort, float, float]:
    """What `port` is a clamped form of, and the bounds."""
    op, sources = port.node.op, port.node.sources
    if isinstance(op, ops.Relu):
        return sources[0], 0, math.inf
    if isinstance(op, ops.Clamp):
        return sources[0], op.min, op.max
    if isinstance(op, ops.Minimum | ops.Maximum):
        for x, other in (sources, sources[::-1]):
            if (bound := scalar(other, x)) is not None:
                return (
                    (x, bound, math.inf) if isinstance(op, ops.Maximum) else (x, -math.inf, bound)
                )
    return port, -math.inf, math.inf


def _fuse(gate: Node, argument: OutPort, forms: list[Form]) -> None:
    if argument.dtype is not DType.f32:
        return
    for path, x, outer in _products(gate.out_port()):
        for form in forms:
            if _close(outer, form.outer) and _close(_polynomial(argument, x), form.inner):
                replace(path[-1], form.op, x, absorbed=path)
                return


def _products(gate: OutPort) -> Iterator[tuple[list[Node], OutPort, Polynomial]]:
    """Each chain of nodes from the gate on that computes x * outer(gate), with x and outer."""
    path, port = [gate.node], gate
    while (node := only_consumer(port)) and len(path) <= _MAX_DEPTH:
        path.append(node)
        if _is_scalar_op(node, port):
            port = node.out_port()
        elif isinstance(node.op, ops.Multiply):
            break
        else:
            return
    else:
        return
    outer, factor = _polynomial(port, gate), node.sources[node.sources[0] is port]
    candidates = [factor, *(s for s in factor.node.sources if _is_scalar_op(factor.node, s))]
    product = port = node.out_port()
    for _ in range(_MAX_DEPTH):
        for x in candidates:
            before, after = _polynomial(factor, x), _polynomial(port, product)
            if list(before) == list(after) == [1]:
                yield path, x, _times(outer, {0: before[1] * after[1]})
        if not (node := only_consumer(port)) or not _is_scalar_op(node, port):
            return
        path, port = [*path, node], node.out_port()


def _is_scalar_op(node: Node, x: OutPort) -> bool:
    """Whether the node combines `x` with a number, or negates it."""
    if isinstance(node.op, ops.Add | ops.Subtract | ops.Multiply | ops.Divide):
        return scalar(node.sources[node.sources[0] is x], x) is not None
    return isinstance(node.op, ops.Negative)


def _polynomial(port: OutPort, x: OutPort, depth: int = 0) -> Polynomial:
    """`port` as a polynomial in `x`. It is empty if there is none."""
    if port is x:
        return {1: 1}
    if (number := scalar(port, x)) is not None:
        return {0: number}
    op = port.node.op
    arithmetic = ops.Add | ops.Subtract | ops.Multiply | ops.Divide | ops.Power | ops.Negative
    if depth == _MAX_DEPTH or not isinstance(op, arithmetic):
        return {}
    operands = [_polynomial(source, x, depth + 1) for source in port.node.sources]
    if not all(operands):
        return {}
    a, b = operands[0], operands[-1]
    match op:
        case ops.Negative():
            return _times(a, {0: -1})
        case ops.Add() | ops.Subtract():
            sign = 1 if isinstance(op, ops.Add) else -1
            return {power: a.get(power, 0) + sign * b.get(power, 0) for power in a | b}
        case ops.Multiply():
            return _times(a, b)
        case ops.Divide() if list(b) == [0] and b[0]:
            return _times(a, {0: 1 / b[0]})
        case ops.Power() if b in ({0: 2}, {0: 3}):
            return _times(_times(a, a), a if b[0] == 3 else {0: 1})
    return {}


def _times(a: Polynomial, b: Polynomial) -> Polynomial:
    product: Polynomial = {}
    for i, left in a.items():
        for j, right in b.items():
            product[i + j] = product.get(i + j, 0) + left * right
    return product


def _close(found: Polynomial, wanted: Polynomial) -> bool:
    pairs = ((found.get(power, 0), wanted.get(power, 0)) for power in found | wanted)
    return all(math.isclose(a, b, rel_tol=_ROUNDING) for a, b in pairs)
