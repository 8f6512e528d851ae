"""Joining and parting complex tensors. No runtime has them, so a pass lowers them to real ones."""

import numpy as np

from graphport import Array, Builder, DType, ModelError, OutPort, TensorType
from graphport_ops.operators.elementwise import Elementwise, Negative

PART_TYPES = {DType.c64: DType.f32, DType.c128: DType.f64}


class Complex(Elementwise):
    """Inputs: the real and the imaginary part."""

    arity = 2

    def infer(self, real: OutPort, imag: OutPort) -> TensorType:
        parts = super().infer(real, imag)
        for dtype, part in PART_TYPES.items():
            if part is parts.dtype:
                return TensorType(dtype, parts.shape)
        raise ModelError(f"the parts of a complex number must be f32 or f64, not {parts.dtype}")

    def evaluate(self, real: Array, imag: Array) -> Array:
        pairs = np.stack(np.broadcast_arrays(real, imag), -1)
        return pairs.view(np.result_type(real, np.complex64))[..., 0]


class _Part(Elementwise):
    def infer(self, x: OutPort) -> TensorType:
        if not x.dtype.is_complex:
            raise ModelError(f"its input must be complex, not {x.dtype}")
        return TensorType(PART_TYPES[x.dtype], x.shape)


class Real(_Part):
    function = staticmethod(np.real)


class Imag(_Part):
    function = staticmethod(np.imag)


def parts_of(b: Builder, x: OutPort) -> tuple[OutPort, OutPort]:
    return b.add(Real(), x), b.add(Imag(), x)


def conjugate(b: Builder, x: OutPort) -> OutPort:
    if not x.dtype.is_complex:
        return x
    real, imag = parts_of(b, x)
    return b.add(Complex(), real, b.add(Negative(), imag))
