"""Elementwise arithmetic, comparisons, casts and matrix products."""

from functools import reduce
from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, Extraction, Op, OutPort, UnsupportedError, extractor
from graphport_onnx.values import dtype_of
from graphport_ops import build, formulas
from graphport_ops.terms import Term

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Exp Floor HardSwish IsNaN Log Mish
    Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"""
_UNARY: dict[str, type[Op]] = {
    **{name: getattr(ops, name) for name in _SAME_NAME.split()},
    "Ceil": ops.Ceiling,
    "Neg": ops.Negative,
    "Not": ops.LogicalNot,
}
_BINARY: dict[str, type[Op]] = {
    "Add": ops.Add,
    "And": ops.LogicalAnd,
    "Div": ops.Divide,
    "Equal": ops.Equal,
    "Greater": ops.Greater,
    "GreaterOrEqual": ops.GreaterEqual,
    "Less": ops.Less,
    "LessOrEqual": ops.LessEqual,
    "Mul": ops.Multiply,
    "Or": ops.LogicalOr,
    "Pow": ops.Power,
    "Sub": ops.Subtract,
    "Xor": ops.LogicalXor,
}
_VARIADIC: dict[str, type[Op]] = {"Max": ops.Maximum, "Min": ops.Minimum, "Sum": ops.Add}
_TYPE_NAMES = {"FLOAT": 1, "UINT8": 2, "INT8": 3, "UINT16": 4, "INT16": 5, "INT32": 6, "INT64": 7}
_TYPE_NAMES |= {"BOOL": 9, "FLOAT16": 10, "DOUBLE": 11, "UINT32": 12, "UINT64": 13}


@extractor(*_UNARY)
def unary(b: Builder, x: OutPort, *, node: Extraction) -> OutPort:
    return b.add(_UNARY[node.source.op_type](), x)


@extractor(*_BINARY)
def binary_1(
    b: Builder,
    x: OutPort,
    y: OutPort,
    *,
    node: Extraction,
    broadcast: int = 0,
    axis: int | None = None,
) -> OutPort:
    if broadcast and axis is not None:
        # The second input lines up with the first from `axis` on, not from the end.
        y = build.unsqueeze(b, y, range(y.rank, x.rank - axis % x.rank))
    return binary(b, x, y, node=node)


@extractor(*(name for name in _BINARY if name != "Pow"), since=7)
def binary(b: Builder, x: OutPort, y: OutPort, *, node: Extraction) -> OutPort:
    return b.add(_BINARY[node.source.op_type](), x, y)


@extractor("Pow", since=7)
def power(b: Builder, x: OutPort, exponent: OutPort) -> OutPort:
    dtype = DType.f64 if x.dtype.is_integer and exponent.dtype.is_float else x.dtype
    raised = b.add(ops.Power(), build.cast(b, x, dtype), build.cast(b, exponent, dtype))
    return build.cast(b, raised, x.dtype)


@extractor("Mod", since=10)
def mod(b: Builder, x: OutPort, y: OutPort, *, fmod: Literal[0, 1] = 0) -> OutPort:
    return b.add(ops.Mod() if fmod else ops.FloorMod(), x, y)


@extractor(*_VARIADIC)
def variadic(b: Builder, first: OutPort, *others: OutPort, node: Extraction) -> OutPort:
    op = _VARIADIC[node.source.op_type]()
    return reduce(lambda total, x: b.add(op, total, x), others, first)


@extractor("Mean")
def mean(b: Builder, first: OutPort, *others: OutPort) -> OutPort:
    total = reduce(lambda total, x: b.add(ops.Add(), total, x), others, first)
    return b.add(ops.Divide(), total, 1 + len(others))


@extractor("Reciprocal")
def reciprocal(b: Builder, x: OutPort) -> OutPort:
    return b.add(ops.Divide(), 1, x)


@extractor("Expm1", since=29)
def expm1(b: Builder, x: OutPort) -> OutPort:
    return formulas.expm1(Term(b, x)).port


@extractor("Log1p", since=29)
def log1p(b: Builder, x: OutPort) -> OutPort:
    return formulas.log1p(Term(b, x)).port


@extractor("IsInf", since=10)
def is_inf(
    b: Builder, x: OutPort, *, detect_negative: int = 1, detect_positive: int = 1
) -> OutPort:
    op = ops.IsInf(detect_negative=bool(detect_negative), detect_positive=bool(detect_positive))
    return b.add(op, x)


@extractor("Where", since=9)
def where(b: Builder, condition: OutPort, x: OutPort, y: OutPort) -> OutPort:
    return b.add(ops.Select(), condition, x, y)


@extractor("Cast")
def cast_1(b: Builder, x: OutPort, *, to: str) -> OutPort:
    return cast(b, x, to=_TYPE_NAMES.get(to.upper(), 0))


# `saturate` and `round_mode` only concern 8-bit floats, which are refused.
@extractor("Cast", since=6)
def cast(b: Builder, x: OutPort, *, to: int, saturate: int = 1, round_mode: str = "up") -> OutPort:
    return _cast(b, x, dtype_of(to))


@extractor("CastLike", since=15)
def cast_like(
    b: Builder, x: OutPort, like: OutPort, *, saturate: int = 1, round_mode: str = "up"
) -> OutPort:
    return _cast(b, x, like.dtype)


def _cast(b: Builder, x: OutPort, dtype: DType) -> OutPort:
    if dtype.bits == 4 and x.dtype is not dtype:
        raise UnsupportedError(
            f"runtimes disagree on how a cast to {dtype} rounds and overflows",
            "Use QuantizeLinear.",
        )
    return build.cast(b, x, dtype)


@extractor("MatMul")
def matmul(b: Builder, x: OutPort, y: OutPort) -> OutPort:
    return b.add(ops.MatMul(), x, y)


@extractor("Gemm")
def gemm(
    b: Builder,
    x: OutPort,
    y: OutPort,
    c: OutPort | None = None,
    *,
    node: Extraction,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> OutPort:
    op = ops.Gemm(transpose_a=bool(transA), transpose_b=bool(transB), alpha=alpha, beta=beta)
    operands = [x, y] if c is None or beta == 0 else [x, y, c]
    if node.source.version >= 29 and (x.shape is None or x.rank != 2):
        return op.decompose(b, *operands)
    return b.add(op, *operands)


@extractor("Einsum", since=12)
def einsum(b: Builder, *operands: OutPort, equation: str) -> OutPort:
    return b.add(ops.Einsum(equation=equation), *operands)


@extractor("Det", since=11)
def det(b: Builder, x: OutPort) -> OutPort:
    return b.add(ops.Determinant(), x)
