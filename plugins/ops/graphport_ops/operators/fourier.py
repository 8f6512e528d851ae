"""Discrete Fourier transforms along one axis, which is counted from the front.

A complex tensor is a real one with a last axis of two, as in ONNX and IR. The inverse transforms
divide by the length.
"""

import numpy as np

from graphport import Array, Builder, ModelError, Op, OutPort, ShapeError, TensorType
from graphport_ops import build
from graphport_ops.checks import merge, widened, with_dim
from graphport_ops.operators.elementwise import Multiply
from graphport_ops.operators.indexing import Gather
from graphport_ops.operators.movement import Concat


def _as_complex(pairs: Array) -> Array:
    return np.asarray(widened(pairs[..., 0]) + 1j * widened(pairs[..., 1]))


def _as_pairs(values: Array) -> Array:
    return np.stack([values.real, values.imag], -1)


class _Transform(Op):
    axis: int

    def _check(self, x: OutPort, paired: bool) -> None:
        if not x.dtype.is_float:
            raise ModelError(f"its input must be floats, not {x.dtype}")
        if not 0 <= self.axis < x.rank - paired:
            raise ShapeError(f"axis {self.axis} cannot be transformed in rank {x.rank}")
        if paired:
            merge(x.dims[-1], 2, "the last axis and the two parts of a complex number")


class DFT(_Transform):
    """From complex to complex."""

    inverse: bool = False

    def infer(self, x: OutPort) -> TensorType:
        self._check(x, paired=True)
        return x.type

    def evaluate(self, x: Array) -> Array:
        transform = np.fft.ifft if self.inverse else np.fft.fft
        return _as_pairs(transform(_as_complex(x), axis=self.axis))


class RealDFT(_Transform):
    """From `length` real values to the first `length // 2 + 1` complex ones."""

    length: int

    def infer(self, x: OutPort) -> TensorType:
        self._check(x, paired=False)
        merge(x.dims[self.axis], self.length, "the sizes of the signal and of the transform")
        return TensorType(x.dtype, (*with_dim(x.dims, self.axis, self.length // 2 + 1), 2))

    def evaluate(self, x: Array) -> Array:
        return _as_pairs(np.fft.rfft(widened(x), axis=self.axis))


class InverseRealDFT(_Transform):
    """The inverse of RealDFT."""

    length: int

    def infer(self, x: OutPort) -> TensorType:
        self._check(x, paired=True)
        merge(x.dims[self.axis], self.length // 2 + 1, "the sizes of the spectrum and its half")
        return TensorType(x.dtype, with_dim(x.dims[:-1], self.axis, self.length))

    def evaluate(self, x: Array) -> Array:
        return np.fft.irfft(_as_complex(x), self.length, self.axis)

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        if self.length > 2:  # The other half of the spectrum mirrors the first, conjugated.
            mirrored = build.slice_axis(b, x, self.axis, (self.length - 1) // 2, 0, -1)
            x = b.add(Concat(axis=self.axis), x, b.add(Multiply(), mirrored, [1, -1]))
        return b.add(Gather(axis=-1), b.add(DFT(axis=self.axis, inverse=True), x), 0)
