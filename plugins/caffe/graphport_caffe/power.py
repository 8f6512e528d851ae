"""Caffe's Power layer, and the replacement that turns it into standard operators."""

import numpy as np

import graphport_ops as ops
from graphport import Array, Builder, Match, OutPort, patterns, replacement


class CaffePower(ops.Elementwise):
    """(scale * x + shift) ** power."""

    scale: float = 1.0
    shift: float = 0.0
    power: float = 1.0

    def evaluate(self, x: Array) -> Array:
        return np.asarray((self.scale * x + self.shift) ** self.power)


@replacement("power-to-eltwises", patterns.op(CaffePower, patterns.value("x")), phase="front")
def power_to_eltwises(b: Builder, match: Match) -> OutPort:
    """Write Caffe's Power as Multiply, Add and Power, without the steps that do nothing."""
    op, y = match.root.op_as(CaffePower), match["x"]
    if op.scale != 1:
        y = b.add(ops.Multiply(), y, op.scale)
    if op.shift != 0:
        y = b.add(ops.Add(), y, op.shift)
    if op.power != 1:
        y = b.add(ops.Power(), y, op.power)
    return y
