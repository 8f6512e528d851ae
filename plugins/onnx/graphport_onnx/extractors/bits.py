"""Operators on the bits of integers."""

from typing import Literal

import graphport_ops as ops
from graphport import (
    Builder,
    DType,
    Extraction,
    ModelError,
    Op,
    OutPort,
    Tensor,
    UnsupportedError,
    extractor,
)
from graphport_onnx.values import dtype_of
from graphport_ops import build, checks, formulas
from graphport_ops.terms import Term

_KINDS: dict[str, Op] = {
    "BitwiseAnd": ops.BitwiseAnd(),
    "BitwiseNot": ops.BitwiseNot(),
    "BitwiseOr": ops.BitwiseOr(),
    "BitwiseXor": ops.BitwiseXor(),
}


@extractor(*_KINDS, since=18)
def logic(b: Builder, *inputs: OutPort, node: Extraction) -> OutPort:
    return b.add(_KINDS[node.source.op_type], *inputs)


@extractor("BitShift", since=11)
def bit_shift(
    b: Builder, x: OutPort, amount: OutPort, *, direction: Literal["LEFT", "RIGHT"]
) -> OutPort:
    checks.require_integer(x, "values")
    value, by = Term(b, x), Term(b, amount)
    op = ops.ShiftLeft() if direction == "LEFT" else ops.ShiftRight()
    signs = None
    if direction == "RIGHT" and not x.dtype.is_unsigned:
        # A negative number is shifted as its complement, which fills it with ones.
        signs = -(value < 0).to(x.dtype)
        value = value.apply(ops.BitwiseXor(), signs)
    known = amount.value
    if known is not None and ((known >= 0) & (known < x.dtype.bits)).all():
        shifted = value.apply(op, by)
    else:
        within = (by >= 0) & (by < x.dtype.bits)
        shifted = within.select(value.apply(op, within.select(by, 0)), 0)
    return (shifted if signs is None else shifted.apply(ops.BitwiseXor(), signs)).port


@extractor("BitCast", since=26)
def bit_cast(b: Builder, x: OutPort, *, to: int) -> OutPort:
    dtype = dtype_of(to)
    if dtype.bits != x.dtype.bits:
        raise ModelError(f"{x.dtype} and {dtype} differ in width")
    if tensor := x.constant:
        viewed = Tensor.computed(dtype, tensor.shape, lambda array: array.view(dtype.numpy), tensor)
        return b.constant(viewed)
    if dtype is x.dtype or DType.boolean in (dtype, x.dtype):
        return build.cast(b, x, dtype)
    if not (dtype.is_integer and x.dtype.is_integer and dtype.bits <= 16):
        raise UnsupportedError(f"no target can read the bits of {x.dtype} as {dtype}")
    return formulas.wrap_integers(Term(b, x), dtype).port
