"""The scales of a tensor's small parts, whose faults its large values would hide."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from graphport import Array, DType

_MARGIN = 10
"""A small channel may be the difference of large terms, so its scale counts this many times."""
_LEAST_SAMPLES = 6
"""Fewer values than this may all be small by chance."""
_FILL = 9e3
"""Masks fill a tensor with numbers at least this large."""


def as_floats(array: Array) -> Array:
    wide = array.dtype.itemsize > 4 or (array.dtype.kind in "iu" and array.dtype.itemsize > 2)
    return array.astype(
        np.complex128 if array.dtype.kind == "c" else "f8" if wide else "f4", copy=False
    )


def _others(array: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(array.ndim) if other != axis)


class Channels:
    """Every index of every axis is a channel, if the axis has one size in all the examples."""

    def __init__(self, examples: Iterable[Array] = ()) -> None:
        self._shape: tuple[int, ...] | None = None
        self._peaks: dict[int, list[Array]] = {}
        """By axis and example: each channel's largest value, as a share of the tensor's."""
        self._counts: dict[int, Array] = {}
        for example in examples:
            self.add(example)

    def add(self, example: Array) -> None:
        if not DType.of(example.dtype).is_float:
            return
        if self._shape is None:
            self._shape = example.shape
            self._peaks = {axis: [] for axis, size in enumerate(example.shape) if size > 1}
        sizes = np.nan_to_num(np.abs(as_floats(example)), posinf=0)
        for axis in list(self._peaks):
            if sizes.ndim != len(self._shape) or sizes.shape[axis] != self._shape[axis]:
                del self._peaks[axis]
            elif sizes.any():
                peak = sizes.max(_others(sizes, axis))
                self._peaks[axis].append(peak / peak.max())
                count = np.count_nonzero(sizes, _others(sizes, axis))
                self._counts[axis] = self._counts.get(axis, 0) + count

    @cached_property
    def _shares(self) -> dict[int, Array]:
        """By axis: the median of each channel's shares above 0, or 1 if too little is known."""
        shares = {}
        for axis, rows in self._peaks.items():
            if rows:
                ranked = np.sort(rows, 0)
                middle = len(rows) - 1 - np.maximum(np.count_nonzero(ranked, 0) - 1, 0) // 2
                usual = np.take_along_axis(ranked, middle[None], 0)[0]
                shares[axis] = np.where(self._counts[axis] >= _LEAST_SAMPLES, usual, 1)
        return shares

    def parts(self, errors: Array, sizes: Array) -> Iterator[tuple[str, Array, Array]]:
        """For each way to divide a tensor: words for a part, their errors, and their scales."""
        largest = float(sizes.max())
        for axis, shares in self._shares.items():
            if sizes.shape[axis : axis + 1] == shares.shape:
                others = _others(sizes, axis)
                scales = np.maximum(sizes.max(others), shares * largest).astype(np.float64)
                yield f"at index {{}} of axis {axis}", errors.max(others), scales * _MARGIN
        if largest >= _FILL:
            plain = sizes < _FILL
            scale = float(sizes.max(where=plain, initial=0))
            if scale < _FILL / 100 and np.count_nonzero(sizes[plain]) >= _LEAST_SAMPLES:
                error = errors.max(where=plain, initial=0)
                yield "among its small values", np.array([error]), np.array([scale * _MARGIN])
