"""Operators on the bits of integers."""

import graphport_ops as ops
from graphport import DType, Op, OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value


@emitter(ops.BitwiseAnd, ops.BitwiseNot, ops.BitwiseOr, ops.BitwiseXor)
def bitwise(e: NodeWriter, op: Op, *inputs: OutPort) -> Value:
    return e.node(op.type_name, *inputs)


@emitter(ops.ShiftLeft, ops.ShiftRight)
def shift(e: NodeWriter, op: Op, x: OutPort, amount: OutPort) -> Value:
    direction = "LEFT" if isinstance(op, ops.ShiftLeft) else "RIGHT"
    if x.dtype.is_unsigned and x.dtype is not DType.u16:
        return e.node("BitShift", x, amount, direction=direction)
    # This opset shifts only unsigned types, and a cast keeps the low bits.
    operands = (e.node("Cast", port, to=DType.u64) for port in (x, amount))
    return e.node("Cast", e.node("BitShift", *operands, direction=direction), to=x.dtype)
