"""Operators on the bits of integers."""

from graphport import Builder, DType, Extraction, Op, OutPort, UnsupportedError, extractor
from graphport_ops import BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor
from graphport_ops.terms import Term

_KINDS: dict[str, Op] = {
    "BitwiseAnd": BitwiseAnd(),
    "BitwiseOr": BitwiseOr(),
    "BitwiseXor": BitwiseXor(),
    "Invert": BitwiseNot(),
}


@extractor(*_KINDS)
def bitwise(b: Builder, *inputs: OutPort, node: Extraction) -> OutPort:
    return b.add(_KINDS[node.source.op_type], *inputs)


@extractor("Bitcast")
def bitcast(b: Builder, x: OutPort, *, type: DType) -> OutPort:
    if type is x.dtype:
        return x
    if not (type.is_integer and x.dtype.is_integer and type.bits == x.dtype.bits <= 16):
        raise UnsupportedError(f"the bits of {x.dtype} cannot be read as {type}")
    least = type.limits[0]
    return ((Term(b, x).to(DType.i32) - least) % (1 << type.bits) + least).to(type).port
