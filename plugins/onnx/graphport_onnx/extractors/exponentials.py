"""Expm1 and Log1p, which neither target has. Near 0, a series keeps their digits."""

import math
from collections.abc import Sequence

import graphport_ops as ops
from graphport import Builder, DType, OutPort, extractor
from graphport_onnx.extractors.common import widened
from graphport_ops.terms import Term

_NEAR = 0.25


def _polynomial(x: Term, coefficients: Sequence[float]) -> Term:
    """The coefficients are those of 1, x, x * x and so on."""
    total = x * coefficients[-1]
    for coefficient in reversed(coefficients[1:-1]):
        total = (total + coefficient) * x
    return total + coefficients[0]


@extractor("Expm1", since=29)
def expm1(b: Builder, x: OutPort) -> OutPort:
    value, terms = widened(b, x), 13 if x.dtype is DType.f64 else 7
    series = value * _polynomial(value, [1 / math.factorial(n + 1) for n in range(terms)])
    far = -abs(value) < -_NEAR  # NaN takes the series, because OpenVINO's Exp loses it.
    return far.select(value.apply(ops.Exp()) - 1, series).to(x.dtype).port


@extractor("Log1p", since=29)
def log1p(b: Builder, x: OutPort) -> OutPort:
    value, terms = widened(b, x), 10 if x.dtype is DType.f64 else 5
    # log(1 + x) is 2 * atanh(x / (2 + x)).
    factor = 2 / (value + 2)
    half = value * factor * 0.5
    series = value * factor * _polynomial(half * half, [1 / (2 * n + 1) for n in range(terms)])
    return (abs(value) < _NEAR).select(series, (value + 1).apply(ops.Log())).to(x.dtype).port
