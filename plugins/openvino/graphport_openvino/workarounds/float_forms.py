"""Correctly rounded arithmetic on f32, from products that are exact however they are fused."""

from itertools import product

import numpy as np

import graphport_ops as ops
from graphport import OutPort
from graphport_ops.terms import Term


def leading_bits(x: Term, count: int) -> Term:
    """`x` rounded to so many significant bits (Veltkamp's splitting).

    The product has two consumers, so the runtime does not fuse it with a sum.
    """
    scaled = x * ((1 << 24 - count) + 1)
    return scaled - (scaled - x)


def _halves(x: Term) -> list[Term]:
    """Parts of 12 bits, whose products are exact."""
    if x.port.value is not None and not np.modf(np.frexp(x.port.value)[0] * 2**12)[0].any():
        return [x]
    high = leading_bits(x, 12)
    return [high, x - high]


def rest(x: Term, quotient: Term, y: Term) -> Term:
    """x - quotient * y, with no rounding if the quotient is close. NaN if any is near infinity."""
    for part, factor in product(_halves(quotient), _halves(y)):
        x -= part * factor
    return x


def in_memory(x: Term) -> Term:
    """`x`, at the end of a kernel.

    For fixed sizes, the runtime compiles all adjacent arithmetic into one kernel, and fails if that
    needs too many registers. It leaves Sign out.
    """
    return x if x.port.type.size is None else x.apply(ops.Sign()) * abs(x)


def unless_nan(x: Term, otherwise: Term) -> Term:
    return x.equals(x).select(x, otherwise)


def quotient(x: Term, y: Term) -> Term:
    rough = x / y
    return unless_nan(rough + in_memory(rest(x, rough, y)) / y, rough)


def is_power_of_two(port: OutPort) -> bool:
    return port.value is not None and bool((abs(np.frexp(port.value)[0]) == 0.5).all())
