"""Operators on the bits of integers."""

import numpy as np

from graphport_ops.operators.elementwise import Binary, Elementwise


class BitwiseNot(Elementwise):
    function = np.invert


class BitwiseAnd(Binary):
    function = np.bitwise_and
    commutative = True


class BitwiseOr(Binary):
    function = np.bitwise_or
    commutative = True


class BitwiseXor(Binary):
    function = np.bitwise_xor
    commutative = True


class ShiftLeft(Binary):
    """Shift by at least 0 and less than the type's width. High bits are lost."""

    function = np.left_shift


class ShiftRight(Binary):
    """Shift integers that are not negative, by at least 0 and less than the type's width."""

    function = np.right_shift
