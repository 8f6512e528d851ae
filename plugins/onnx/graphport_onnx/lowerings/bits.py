"""Operators on bits, which old opsets lack."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Op, OutPort
from graphport_onnx.lowerings import lowering
from graphport_ops.terms import Term


@lowering("onnx-bitwise", 18, ops.BitwiseAnd, ops.BitwiseNot, ops.BitwiseOr, ops.BitwiseXor)
def bitwise(b: Builder, op: Op, *inputs: OutPort) -> OutPort:
    """Before opset 18, compute operators on bits with arithmetic and a table."""
    x, dtype = Term(b, inputs[0]), inputs[0].dtype
    if isinstance(op, ops.BitwiseNot):
        return ((dtype.limits[1] if dtype.is_unsigned else -1) - x).port
    if inputs[1].shape == () and (known := inputs[1].ints()):
        mask = known[0]
        if isinstance(op, ops.BitwiseXor) and abs(mask) == 2 ** (dtype.bits - 1):
            return (x + mask).port  # The carry is lost.
        if isinstance(op, ops.BitwiseAnd) and 0 < mask < dtype.limits[1] and not mask & (mask + 1):
            return (x % (mask + 1)).port
    # Each pair of hexadecimal digits is looked up.
    shifts = np.arange(0, dtype.bits, 4, dtype=np.uint64)
    first, second = (
        Term(b, port).to(DType.u64).unsqueeze([-1]).apply(ops.ShiftRight(), shifts) % 16
        for port in inputs
    )
    table = np.asarray(op.evaluate(*np.indices((16, 16), np.int64))).reshape(-1)
    digits = Term(b, b.constant(table)).take(first.to(DType.i64) * 16 + second.to(DType.i64))
    return (digits * (1 << shifts).astype(np.int64)).sum(-1).to(dtype).port
