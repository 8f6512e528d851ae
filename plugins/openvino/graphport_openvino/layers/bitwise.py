"""Operators on the bits of integers."""

from graphport import Op, OutPort
from graphport_openvino.layers.table import describes
from graphport_openvino.native import Layer
from graphport_ops.bitwise import (
    BitwiseAnd,
    BitwiseNot,
    BitwiseOr,
    BitwiseXor,
    ShiftLeft,
    ShiftRight,
)


@describes(BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor)
def bitwise(op: Op, x: OutPort, *other: OutPort) -> Layer:
    return Layer(op.type_name, 13, {"auto_broadcast": "numpy"} if other else {})


@describes(ShiftLeft, ShiftRight)
def shift(op: Op, x: OutPort, amount: OutPort) -> Layer:
    side = "Left" if isinstance(op, ShiftLeft) else "Right"
    return Layer(f"Bitwise{side}Shift", 15, {"auto_broadcast": "numpy"})
