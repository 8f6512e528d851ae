"""Einsum, determinants and Fourier transforms."""

import numpy as np

import graphport_ops as ops
from graphport import DType, OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value


@emitter(ops.Einsum)
def einsum(e: NodeWriter, op: ops.Einsum, *operands: OutPort) -> Value:
    return e.node("Einsum", *operands, equation=op.explicit([x.rank for x in operands]))


@emitter(ops.Determinant)
def determinant(e: NodeWriter, op: ops.Determinant, x: OutPort) -> Value | str:
    if x.dtype is DType.f64:
        return "onnxruntime's Det lacks f64"
    return e.node("Det", x)


@emitter(ops.DFT, ops.RealDFT)
def dft(e: NodeWriter, op: ops.DFT | ops.RealDFT, x: OutPort) -> Value:
    real = isinstance(op, ops.RealDFT)
    signal = e.node("Unsqueeze", x, [-1]) if real else x
    settings = {"inverse": op.inverse} if isinstance(op, ops.DFT) else {"onesided": 1}
    if x.rank + real > 2:
        return e.node("DFT", signal, None, np.array(op.axis, np.int64), **settings)
    # onnxruntime 1.20 takes a lone signal of two axes for a batch of real ones.
    batch = e.node("DFT", e.node("Unsqueeze", signal, [0]), None, np.array(1, np.int64), **settings)
    return e.node("Squeeze", batch, [0])
