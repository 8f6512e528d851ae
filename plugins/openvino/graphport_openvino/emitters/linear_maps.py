"""Einsum and Fourier transforms."""

import numpy as np

import graphport_ops as ops
from graphport import OutPort, emitter
from graphport_openvino.layer import Layer


@emitter(ops.Einsum)
def einsum(op: ops.Einsum, *operands: OutPort) -> Layer:
    return Layer("Einsum", 7, {"equation": op.explicit([x.rank for x in operands])})


@emitter(ops.DFT)
def dft(op: ops.DFT, x: OutPort) -> Layer:
    return Layer("IDFT" if op.inverse else "DFT", 7, inputs=[x, np.array([op.axis], np.int64)])


@emitter(ops.RealDFT, ops.InverseRealDFT)
def real_dft(op: ops.RealDFT | ops.InverseRealDFT, x: OutPort) -> Layer:
    axes, lengths = np.array([[op.axis], [op.length]], np.int64)
    return Layer("RDFT" if isinstance(op, ops.RealDFT) else "IRDFT", 9, inputs=[x, axes, lengths])
