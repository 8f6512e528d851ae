"""The spellings of a square root and of its inverse, which normalizations divide by."""

import graphport_ops as ops
from graphport.patterns import Pattern, constant, either, op


def root_and_inverse(x: Pattern) -> tuple[Pattern, Pattern]:
    root = either(op(ops.Sqrt, x), op(ops.Power, x, constant(0.5)))
    inverse = either(
        op(ops.Divide, constant(1), root),
        op(ops.Power, root, constant(-1)),
        op(ops.Power, x, constant(-0.5)),
    )
    return root, inverse
