"""Einsum and Fourier transforms."""

import numpy as np

from graphport import OutPort
from graphport_openvino.layers.table import describes
from graphport_openvino.native import Layer
from graphport_ops.einsum import Einsum
from graphport_ops.fourier import DFT, InverseRealDFT, RealDFT


@describes(Einsum)
def einsum(op: Einsum, *operands: OutPort) -> Layer:
    return Layer("Einsum", 7, {"equation": op.explicit([x.rank for x in operands])})


@describes(DFT)
def dft(op: DFT, x: OutPort) -> Layer:
    return Layer("IDFT" if op.inverse else "DFT", 7, inputs=[x, np.array([op.axis], np.int64)])


@describes(RealDFT, InverseRealDFT)
def real_dft(op: RealDFT | InverseRealDFT, x: OutPort) -> Layer:
    axes, lengths = np.array([[op.axis], [op.length]], np.int64)
    return Layer("RDFT" if isinstance(op, RealDFT) else "IRDFT", 9, inputs=[x, axes, lengths])
