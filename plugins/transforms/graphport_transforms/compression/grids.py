"""Rounding a matrix to evenly spaced values, on a grid of its own for each group."""

from dataclasses import dataclass

import numpy as np

from graphport import Array, DType

_LEAST_HALF_SCALE = 2.0**-20
"""Below this, rounding a scale to f16 would make its steps more than 6% coarser."""
_BLOCK_ELEMENTS = 1 << 16


@dataclass(frozen=True)
class Grids:
    """A scale and a zero point for each group along `axis`. A grid spans its group, and 0."""

    dtype: DType
    axis: int
    scales: Array
    zeros: Array

    @staticmethod
    def fit(matrix: Array, dtype: DType, axis: int, size: int) -> "Grids | None":
        """None if a weight is infinite or NaN, or if a grid might end beyond its type."""
        rows, columns = matrix.shape
        groups = matrix.reshape((rows, -1, size) if axis else (-1, size, columns))
        with np.errstate(invalid="ignore"):
            low = np.minimum(groups.min(axis + 1).astype(np.float32), 0)
            high = np.maximum(groups.max(axis + 1).astype(np.float32), 0)
        limit = DType.of(matrix.dtype).largest / 2
        if not (high.max() < limit and -low.min() < limit):
            return None
        exact = np.where(high > low, (high - low) / dtype.limits[1], 1)
        scales = np.maximum(exact, np.finfo(np.float32).tiny)
        if exact.min() >= _LEAST_HALF_SCALE and exact.max() < DType.f16.largest:
            # Rounded up, so that the grid still reaches the extremes.
            scales = exact.astype(np.float16)
            scales.view(np.uint16)[...] += scales < exact
        return Grids(dtype, axis, scales, np.rint(-low / scales).astype(np.uint8))

    def steps(self, matrix: Array) -> Array:
        """The nearest point of its grid for each weight. Works in blocks that fit the cache."""
        steps = np.empty(matrix.shape, np.uint8)
        size = matrix.shape[self.axis] // self.scales.shape[self.axis]
        scales, zeros = self.scales.astype(np.float32), self.zeros.astype(np.float32)
        count = -(-_BLOCK_ELEMENTS // matrix.shape[1])
        for start in range(0, len(matrix), count):
            block = matrix[start : start + count]
            rows = np.arange(start, start + len(block))
            if self.axis:
                block = block.reshape(len(block), -1, size)
                scale, zero = scales[rows, :, None], zeros[rows, :, None]
            else:
                scale, zero = scales[rows // size], zeros[rows // size]
            values = np.rint(block / scale)
            values += zero
            values.clip(*self.dtype.limits, out=values)
            steps[start : start + count] = values.reshape(len(rows), -1)
        return steps.view(self.dtype.numpy)
