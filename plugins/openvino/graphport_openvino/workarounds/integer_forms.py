"""Operators on i32, spelled with those that the CPU plugin computes exactly.

Those are Add, Subtract and Multiply, which wrap around; bitwise operators; scatters; Maximum and
Minimum; and comparisons with 0.
"""

from collections.abc import Callable

import graphport_ops as ops
from graphport import DType, Op, OutPort
from graphport_ops import build
from graphport_ops.terms import Term

_LEAST, _GREATEST = DType.i32.limits
_REDUCTIONS: dict[type[Op], tuple[ops.Reduction, int]] = {
    ops.ReduceSum: ("sum", 0),
    ops.ReduceProd: ("prod", 1),
    ops.ReduceMax: ("max", _LEAST),
    ops.ReduceMin: ("min", _GREATEST),
}


def _is_negative(x: Term) -> Term:
    """-1 where it is, and 0 elsewhere."""
    return x.apply(ops.ShiftRight(), 31)


def _sign(x: Term) -> Term:
    """1 for 0 too."""
    return _is_negative(x) * 2 + 1


def _quotient(op: Op, x: Term, y: Term) -> Term:
    """The runtime's quotient, corrected by that of its remainder, is off by 1 at most."""
    quotient = x / y
    quotient += (x - quotient * y) / y
    size, rest = y * _sign(y), (x - quotient * y) * _sign(x)
    overshot = _is_negative(rest)
    undershot = _is_negative(rest - overshot * size - size) + 1
    return quotient + (overshot + undershot) * _sign(x) * _sign(y)


def _remainder(op: Op, x: Term, y: Term) -> Term:
    rest = x - _quotient(op, x, y) * y
    if isinstance(op, ops.Mod):
        return rest
    return rest - _is_negative(rest * _sign(y)) * y


def _power(op: Op, x: Term, exponent: Term) -> Term:
    """By squaring. For a negative exponent the result is 0, unless the base is 1 or -1."""
    known = exponent.port.ints()
    bits = max(known, default=0).bit_length() if known and min(known) >= 0 else 31
    odd = exponent.apply(ops.BitwiseAnd(), 1)
    result, square = (x - 1) * odd + 1, x
    for bit in range(1, bits):
        square *= square
        result *= (square - 1) * exponent.apply(ops.ShiftRight(), bit).apply(
            ops.BitwiseAnd(), 1
        ) + 1
    return result if bits < 31 else result * ((exponent >= 0) | (abs(x) <= 1)).to(DType.i32)


def _comparison(op: Op, x: Term, y: Term) -> Term:
    if isinstance(op, ops.Equal | ops.NotEqual):
        return x.apply(ops.BitwiseXor(), y).apply(op, 0)
    smaller = x if isinstance(op, ops.Greater | ops.LessEqual) else y
    test = ops.Equal() if isinstance(op, ops.LessEqual | ops.GreaterEqual) else ops.NotEqual()
    return x.at_most(y).apply(ops.BitwiseXor(), smaller).apply(test, 0)


def _select(op: Op, condition: Term, x: Term, y: Term) -> Term:
    return y + (x - y) * condition.to(DType.i32)


def _pad(op: Op, x: Term, begin: Term, end: Term, *value: Term) -> Term:
    def half(part: Op, operand: int) -> Term:
        fill = [v.apply(part, operand) for v in value]
        return x.apply(part, operand).apply(op, begin, end, *fill)

    return half(ops.ShiftRight(), 16) * 2**16 + half(ops.BitwiseAnd(), 2**16 - 1)


def _reduction(op: Op, x: Term, axes: Term) -> Term:
    """Scatter each element to the place of its result."""
    assert isinstance(op, ops.Reduce)
    b, (reduction, neutral) = x.b, _REDUCTIONS[type(op)]
    named = axes.to(DType.i64).reshape(-1) % x.port.rank
    kept = x.shape().apply(ops.ScatterElements(), named, named * 0 + 1)
    count = kept.apply(ops.ReduceProd(), [0])
    places = count.count_up().reshape(kept).apply(ops.Broadcast(), x.shape())
    start = Term(b, build.full(b, count.reshape(1).port, neutral, DType.i32))
    y = start.apply(ops.ScatterElements(reduction=reduction), places.reshape(-1), x.reshape(-1))
    return y.reshape(kept) if op.keep_dims else y.reshape(kept).apply(ops.Squeeze(), axes)


FORMS: dict[type[Op], Callable[..., Term]] = {
    ops.Divide: _quotient,
    ops.Mod: _remainder,
    ops.FloorMod: _remainder,
    ops.Power: _power,
    ops.Abs: lambda op, x: x * _sign(x),
    ops.Relu: lambda op, x: x * (_is_negative(x) + 1),
    ops.Select: _select,
    ops.Pad: _pad,
    **dict.fromkeys(_REDUCTIONS, _reduction),
    **dict.fromkeys((ops.Equal, ops.NotEqual, ops.Less, ops.Greater), _comparison),
    **dict.fromkeys((ops.LessEqual, ops.GreaterEqual), _comparison),
}


def data_of(op: Op, sources: list[OutPort]) -> list[int]:
    """Which inputs hold the integers that are computed with."""
    if isinstance(op, ops.Elementwise):
        return list(range(isinstance(op, ops.Select), len(sources)))
    return [0, 3][: 1 + (isinstance(op, ops.Pad) and len(sources) > 3)]
