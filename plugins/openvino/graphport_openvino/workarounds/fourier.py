"""Fourier transforms."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, Match, OutPort, Symbol, TensorType, patterns
from graphport_openvino.ir.native import add_native
from graphport_openvino.layer import Layer
from graphport_openvino.lowerings import lowering
from graphport_openvino.workarounds import defect, sample
from graphport_ops.checks import with_dim
from graphport_ops.terms import Term


def _loses_digits(port: OutPort) -> bool:
    length = port.dims[port.node.op_as(ops.DFT).axis]
    return not isinstance(length, int) or length.bit_count() > 1


@defect(
    "loses digits in a complex DFT whose length is no power of two",
    lambda x: x.apply(ops.DFT(axis=0)),
    sample(3000, 2),
)
@lowering("ir-fourier", patterns.op(ops.DFT, patterns.value("x"), where=_loses_digits))
def fourier(b: Builder, match: Match) -> OutPort:
    """Transform the real and the imaginary part apart, unless the length is a power of two.

    For other lengths, OpenVINO's complex transform loses more digits the longer the signal is.
    """
    op, x = match.root.op_as(ops.DFT), match["x"]
    size, dtype = x.dims[op.axis], x.dtype
    bins = size // 2 + 1 if isinstance(size, int) else Symbol()
    type = TensorType(dtype, (*with_dim(x.dims, op.axis, bins), 2))
    halves = Term(b, add_native(b, Layer("RDFT", 9), type, x, np.array([op.axis], np.int64)))
    # The upper half of a real signal's spectrum mirrors the lower one, conjugated.
    length = Term(b, x).size(op.axis)
    place = length.count_up()
    whole = halves.take(place.at_most(length - place), op.axis)
    signs = ((place * 2 > length).to(dtype) * 2 - 1).along_axis(op.axis, x.rank)
    turned = whole.take(1, -1).take([1, 0], -1) * (signs * ([-1, 1] if op.inverse else [1, -1]))
    y = whole.take(0, -1) + turned
    return (y / length.to(dtype) if op.inverse else y).port
