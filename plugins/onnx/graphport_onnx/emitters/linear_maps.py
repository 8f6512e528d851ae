"""Einsum, determinants and Fourier transforms."""

import numpy as np

import graphport_ops as ops
from graphport import DType, OutPort
from graphport_onnx.emission import Emitter, Input, Value
from graphport_onnx.emitters.table import emits


@emits(ops.Einsum)
def einsum(e: Emitter, op: ops.Einsum, *operands: OutPort) -> Value:
    return e.node("Einsum", *operands, equation=op.explicit([x.rank for x in operands]))


def _is_double(op: ops.Determinant, x: OutPort) -> str | None:
    return "onnxruntime's Det lacks f64" if x.dtype is DType.f64 else None


@emits(ops.Determinant, unless=_is_double)
def determinant(e: Emitter, op: ops.Determinant, x: OutPort) -> Value:
    return e.node("Det", x)


@emits(ops.DFT, ops.RealDFT)
def dft(e: Emitter, op: ops.DFT | ops.RealDFT, x: OutPort) -> Value:
    # In f32, onnxruntime keeps as few as four digits.
    exact = x.dtype is DType.f64
    signal: Input = x if exact else e.node("Cast", x, to=DType.f64)
    axis = np.array(op.axis, np.int64)
    if isinstance(op, ops.RealDFT):
        y = e.node("DFT", e.node("Unsqueeze", signal, [-1]), None, axis, onesided=1)
    else:
        y = e.node("DFT", signal, None, axis, inverse=op.inverse)
    return y if exact else e.node("Cast", y, to=x.dtype)
