"""Einsum and Fourier transforms."""

import numpy as np

from graphport import OutPort
from graphport_onnx.emission import Emitter, Value
from graphport_onnx.emitters.table import emits
from graphport_ops.einsum import Einsum
from graphport_ops.fourier import DFT, RealDFT


@emits(Einsum)
def einsum(e: Emitter, op: Einsum, *operands: OutPort) -> Value:
    return e.node("Einsum", *operands, equation=op.explicit([x.rank for x in operands]))


@emits(DFT)
def dft(e: Emitter, op: DFT, x: OutPort) -> Value:
    return e.node("DFT", x, None, np.array(op.axis, np.int64), inverse=op.inverse)


@emits(RealDFT)
def real_dft(e: Emitter, op: RealDFT, x: OutPort) -> Value:
    signal = e.node("Unsqueeze", x, [-1])
    return e.node("DFT", signal, None, np.array(op.axis, np.int64), onesided=1)
