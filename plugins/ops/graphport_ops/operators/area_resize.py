"""Resizing by averaging."""

from collections.abc import Sequence

import numpy as np

from graphport import Array, AxisUse, Builder, DType, Op, OutPort, TensorType
from graphport_ops.operators.interpolation import Interpolate
from graphport_ops.terms import Term


class AreaResize(Op):
    """Each new pixel is the mean of the old ones, weighted by how much of each it covers.

    Inputs: f32 data, and the new size (i64) of each of `axes`.
    """

    axes: Sequence[int]
    align_corners: bool = False
    """Whether a new pixel is (old - 1) / (new - 1) old ones wide, rather than old / new."""

    def infer(self, x: OutPort, sizes: OutPort) -> TensorType:
        return Interpolate(axes=self.axes, by="sizes").infer(x, sizes)

    def evaluate(self, x: Array, sizes: Array) -> Array:
        for axis, new in zip(self.axes, sizes.tolist(), strict=True):
            old, aligned = x.shape[axis], self.align_corners and new > 1
            step = np.float32(old - aligned) / np.float32(new - aligned)
            edges = np.arange(new + 1, dtype=np.float32)[:, None] * step
            taps = np.arange(np.ceil(edges[-1, 0]), dtype=np.float32)
            covered = np.maximum(np.minimum(taps + 1, edges[1:]) - np.maximum(taps, edges[:-1]), 0)
            pixels = x.take(taps.astype(np.int64), axis, mode="clip")
            x = np.moveaxis(np.tensordot(covered / step, pixels, (1, axis)), 0, axis)
        return x

    def decompose(self, b: Builder, x: OutPort, sizes: OutPort) -> OutPort:
        y = Term(b, x)
        for index, axis in enumerate(axis % x.rank for axis in self.axes):
            old, new = y.size(axis), Term(b, sizes).take(index)
            aligned = (new > 1).to(DType.i64) * int(self.align_corners)
            step = (old - aligned).to(DType.f32) / (new - aligned).to(DType.f32)
            position = new.count_up().to(DType.f32).unsqueeze([1])
            start, stop = position * step, (position + 1) * step
            taps = start.floor() + (step.ceil() + 1).to(DType.i64).count_up().to(DType.f32)
            weights = ((taps + 1).at_most(stop) - taps.at_least(start)).at_least(0) / step
            pixels = y.take(taps.to(DType.i64).at_most(old - 1), axis)
            y = (pixels * weights.unsqueeze(range(2, x.rank - axis + 1))).sum(axis + 1)
        return y.port

    def axis_use(self) -> AxisUse:
        return AxisUse(data=(0,), axis_attributes=("axes",))
