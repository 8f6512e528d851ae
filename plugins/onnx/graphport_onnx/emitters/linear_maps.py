"""Einsum, determinants and Fourier transforms."""

import numpy as np

import graphport_ops as ops
from graphport import DType, OutPort
from graphport_onnx.emitter import Emitter, Value
from graphport_onnx.emitters import emits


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
    axis = np.array(op.axis, np.int64)
    if isinstance(op, ops.RealDFT):
        return e.node("DFT", e.node("Unsqueeze", x, [-1]), None, axis, onesided=1)
    return e.node("DFT", x, None, axis, inverse=op.inverse)
