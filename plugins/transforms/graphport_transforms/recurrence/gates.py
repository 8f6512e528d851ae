"""A gate: one of the recurrent operators' activations, of an affine function."""

import math
from typing import NamedTuple

import graphport_ops as ops
from graphport import Decline, OutPort
from graphport_transforms.helpers import scalar
from graphport_transforms.recurrence.affine import Affine, Columns, affine

_NAMES = {ops.Sigmoid(): "Sigmoid", ops.Tanh(): "Tanh", ops.Relu(): "Relu"}
_ROUNDING = 2.0**-22


class Gate(NamedTuple):
    function: ops.Activation
    argument: Affine


def gate(port: OutPort) -> Gate:
    """Several gates may be activated together, and split afterwards."""
    columns = Columns.of(port)
    function, argument = activation(columns.port)
    return Gate(function, affine(columns.within(argument)))


def activation(port: OutPort) -> tuple[ops.Activation, OutPort]:
    """The function that gives this port, and its argument."""
    op = port.node.op
    if isinstance(op, ops.Sigmoid | ops.Tanh | ops.Relu):
        return ops.Activation(_NAMES[op]), port.node.sources[0]
    # So far, the value is port * slope + shift, clamped to low and high.
    slope, shift, low, high = 1.0, 0.0, -math.inf, math.inf
    while step := _ramp(port):
        port, factor, offset, bounds = step
        low, high = (min(max(bound * slope + shift, low), high) for bound in bounds)
        slope, shift = slope * factor, shift + slope * offset
    if abs(low) > _ROUNDING or abs(high - 1) > _ROUNDING:
        raise Decline("an activation is none of sigmoid, hard sigmoid, tanh and relu")
    return ops.Activation("HardSigmoid", slope, shift), port


def _ramp(port: OutPort) -> tuple[OutPort, float, float, tuple[float, float]] | None:
    """A node as its input times a positive factor, plus an offset, within bounds."""
    op, sources, unbounded = port.node.op, port.node.sources, (-math.inf, math.inf)
    if isinstance(op, ops.Clamp) and op.min <= op.max:
        return sources[0], 1, 0, (op.min, op.max)
    if isinstance(op, ops.Relu):
        return sources[0], 1, 0, (0, math.inf)
    if isinstance(op, ops.HardSigmoid) and op.alpha > 0:
        return sources[0], op.alpha, op.beta, (0, 1)
    if not isinstance(op, ops.Binary):
        return None
    x, other = sources[::-1] if op.commutative and sources[0].constant is not None else sources
    if (number := scalar(other, x)) is None or not math.isfinite(number):
        return None
    match op:
        case ops.Add():
            return x, 1, number, unbounded
        case ops.Multiply() | ops.Divide() if number > 0:
            return x, number if isinstance(op, ops.Multiply) else 1 / number, 0, unbounded
        case ops.Maximum():
            return x, 1, 0, (number, math.inf)
        case ops.Minimum():
            return x, 1, 0, (-math.inf, number)
    return None
