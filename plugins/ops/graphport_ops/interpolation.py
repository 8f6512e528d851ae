"""Resizing."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from graphport import Array, AxisUse, Dim, ModelError, Op, OutPort, Symbol, TensorType
from graphport_ops.checks import (
    checked_size,
    current_dims,
    normalize_axes,
    require_one_of,
    widened,
)

Mode = Literal["nearest", "linear", "cubic"]
Coordinates = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "asymmetric",
    "align_corners",
    "tf_half_pixel_for_nn",
]
Rounding = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


class Interpolate(Op):
    """Inputs: data, and for each of `axes` either its new size (i64) or its scale (f32).

    Coordinates, rounding and filters are defined as for ONNX's Resize.
    """

    axes: Sequence[int]
    by: Literal["sizes", "scales"]
    mode: Mode = "nearest"
    coordinates: Coordinates = "half_pixel"
    rounding: Rounding = "round_prefer_floor"
    cube_coefficient: float = -0.75
    antialias: bool = False
    exclude_outside: bool = False

    def infer(self, x: OutPort, target: OutPort) -> TensorType:
        require_one_of("mode", self.mode, get_args(Mode))
        require_one_of("coordinate mode", self.coordinates, get_args(Coordinates))
        require_one_of("rounding", self.rounding, get_args(Rounding))
        if target.type.size not in (None, len(self.axes)):
            raise ModelError(f"it has {target.type.size} {self.by} for {len(self.axes)} axes")
        if x.shape is None:
            return x.type
        sizes = list(x.dims)
        scales = target.current_value
        wanted = current_dims(target) if self.by == "sizes" else None
        for index, axis in enumerate(normalize_axes(self.axes, x.rank)):
            if wanted is not None:
                sizes[axis] = checked_size(wanted[index])
            else:
                sizes[axis] = (
                    Symbol() if scales is None else scaled_size(sizes[axis], scales[index])
                )
        return TensorType(x.dtype, tuple(sizes))

    def evaluate(self, x: Array, target: Array) -> Array:
        y = x if self.mode == "nearest" else widened(x)
        for axis, wanted in zip(self.axes, target.tolist(), strict=True):
            size = x.shape[axis]
            if self.mode == "nearest":
                y = y.take(self.nearest_indices(size, wanted), axis)
            else:
                y = np.moveaxis(np.tensordot(self.weights(size, wanted), y, (1, axis)), 0, axis)
        return y

    def axis_use(self) -> AxisUse | None:
        # Runtimes filter only along the axes where they expect an image.
        return AxisUse(data=(0,), axis_attributes=("axes",)) if self.mode == "nearest" else None

    def nearest_indices(self, size: int, wanted: float) -> Array:
        """For each output position on an axis, the input position that it copies."""
        positions, _ = self._positions(size, wanted)
        rounded = {
            "round_prefer_floor": np.ceil(positions - np.float32(0.5)),
            "round_prefer_ceil": np.floor(positions + np.float32(0.5)),
            "floor": np.floor(positions),
            "ceil": np.ceil(positions),
        }[self.rounding]
        return np.asarray(np.clip(rounded, 0, size - 1), np.int64)

    def weights(self, size: int, wanted: float) -> Array:
        """The [output, input] matrix that resizes one axis in linear or cubic mode."""
        positions, scale = self._positions(size, wanted)
        squeeze = min(scale, 1) if self.antialias else 1
        reach = math.ceil((1 if self.mode == "linear" else 2) / squeeze)
        taps = np.floor(positions).astype(np.int64)[:, None] + np.arange(1 - reach, reach + 1)
        factors = self._filter(np.abs(taps - positions[:, None]) * squeeze)
        if self.exclude_outside:
            factors[(taps < 0) | (taps >= size)] = 0
        factors /= factors.sum(1, keepdims=True)
        matrix = np.zeros((len(positions), size))
        np.add.at(matrix, (np.arange(len(taps))[:, None], np.clip(taps, 0, size - 1)), factors)
        return matrix

    def _filter(self, distance: Array) -> Array:
        if self.mode == "linear":
            return np.asarray(np.maximum(1 - distance, 0))
        a = self.cube_coefficient
        near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
        far = a * (((distance - 5) * distance + 8) * distance - 4)
        return np.where(distance <= 1, near, np.where(distance < 2, far, 0))

    def _positions(self, size: int, wanted: float) -> tuple[Array, float]:
        """Where each output element lies in the input, in f32 as runtimes compute it."""
        by_sizes = self.by == "sizes"
        count = int(wanted) if by_sizes else math.floor(np.float32(size) * np.float32(wanted))
        scale = np.float32(count) / np.float32(size) if by_sizes else np.float32(wanted)
        index, half = np.arange(count, dtype=np.float32), np.float32(0.5)
        if self.coordinates == "align_corners":
            positions = index * np.float32(size - 1) / np.float32(max(count - 1, 1))
        elif self.coordinates == "asymmetric":
            positions = index / scale
        elif self.coordinates == "tf_half_pixel_for_nn":
            positions = (index + half) / scale
        elif self.coordinates == "pytorch_half_pixel" and count == 1:
            positions = index
        else:
            positions = (index + half) / scale - half
            if self.coordinates == "half_pixel_symmetric":
                positions += (size - count / scale) / 2
        return positions, float(scale)


def scaled_size(size: Dim, scale: float) -> Dim:
    if not 0 < scale < math.inf:
        raise ModelError(f"its scale {scale} is not a positive number")
    if isinstance(size, int):
        return math.floor(np.float32(size) * np.float32(scale))
    return size * int(scale) if scale == int(scale) else Symbol()
