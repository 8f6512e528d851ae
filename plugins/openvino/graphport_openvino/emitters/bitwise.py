"""Operators on the bits of integers."""

import graphport_ops as ops
from graphport import Op, OutPort, emitter
from graphport_openvino.layer import Layer


@emitter(ops.BitwiseAnd, ops.BitwiseNot, ops.BitwiseOr, ops.BitwiseXor)
def bitwise(op: Op, x: OutPort, *other: OutPort) -> Layer:
    return Layer(op.type_name, 13, {"auto_broadcast": "numpy"} if other else {})


@emitter(ops.ShiftLeft, ops.ShiftRight)
def shift(op: Op, x: OutPort, amount: OutPort) -> Layer:
    side = "Left" if isinstance(op, ops.ShiftLeft) else "Right"
    return Layer(f"Bitwise{side}Shift", 15, {"auto_broadcast": "numpy"})
