"""Correctly rounded arithmetic on f32, from products that are exact however they are fused."""

import numpy as np

from graphport import OutPort
from graphport_ops.terms import Term


def leading_bits(x: Term, count: int) -> Term:
    """`x` rounded to so many significant bits (Veltkamp's splitting)."""
    scaled = x * 2 ** (24 - count) + x
    return scaled - (scaled - x)


def rest(x: Term, quotient: Term, y: Term) -> Term:
    """x - quotient * y, with no rounding if the quotient is close. NaN if any is near infinity."""
    q_high, y_high = leading_bits(quotient, 12), leading_bits(y, 12)
    for part in (q_high, quotient - q_high):
        for factor in (y_high, y - y_high):
            x -= part * factor
    return x


def unless_nan(x: Term, otherwise: Term) -> Term:
    return x.equals(x).select(x, otherwise)


def quotient(x: Term, y: Term) -> Term:
    rough = x / y
    return unless_nan(rough + rest(x, rough, y) / y, rough)


def is_power_of_two(port: OutPort) -> bool:
    return port.value is not None and bool((abs(np.frexp(port.value)[0]) == 0.5).all())
