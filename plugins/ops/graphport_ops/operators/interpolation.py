"""Resizing."""

import math
from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from graphport import (
    Array,
    AxisUse,
    Builder,
    Dim,
    DType,
    ModelError,
    Op,
    OutPort,
    Symbol,
    TensorType,
)
from graphport_ops.checks import checked_size, current_dims, normalize_axes, require_one_of, widened
from graphport_ops.formulas import cubic_filter
from graphport_ops.operators.elementwise import Round
from graphport_ops.terms import Term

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

TIE = 1e-6
"""A position this close to the middle between two pixels is there but for rounding errors."""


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

    def decompose(self, b: Builder, x: OutPort, target: OutPort) -> OutPort:
        y = self.widen(Term(b, x))
        for index, axis in enumerate(self.axes):
            size, wanted = y.size(axis).to(DType.f32), Term(b, target).reshape(-1).take(index)
            count = wanted.to(DType.f32) if self.by == "sizes" else (size * wanted).floor()
            scale = count / size if self.by == "sizes" else wanted
            length = wanted if self.by == "sizes" else count.to(DType.i64)
            y = self.resample(y, axis, self.positions(size, length, scale), scale)
        return self.narrow(y, x.dtype).port

    def widen(self, x: Term) -> Term:
        """The data in a type that `resample` can filter."""
        return x if self.mode == "nearest" or x.port.dtype is DType.f64 else x.to(DType.f32)

    def narrow(self, y: Term, dtype: DType) -> Term:
        """The inverse of `widen`."""
        if dtype.is_integer and y.port.dtype.is_float:
            y = y.apply(Round()).at_least(dtype.limits[0]).at_most(dtype.limits[1])
        return y.to(dtype)

    def positions(self, size: Term, length: Term, scale: Term) -> Term:
        """Where `length` output elements lie on an input axis. `size` and `scale` are f32."""
        index, count = length.count_up().to(DType.f32), length.to(DType.f32)
        if self.coordinates == "align_corners":
            return index * (size - 1) / (count - 1).at_least(1)
        if self.coordinates == "asymmetric":
            return index / scale
        centers = (index + 0.5) / scale
        if self.coordinates == "pytorch_half_pixel":
            return (count > 1).select(centers - 0.5, 0)
        if self.coordinates == "half_pixel_symmetric":
            return centers - 0.5 + (size - count / scale) / 2
        return centers - 0.5 if self.coordinates == "half_pixel" else centers

    def resample(self, x: Term, axis: int, positions: Term, scale: Term) -> Term:
        """Read one axis at the given positions."""
        rank, last, low = x.port.rank, x.size(axis) - 1, positions.floor()
        axis %= rank
        if self.mode == "nearest":
            further = {
                "round_prefer_floor": positions - low > 0.5 + TIE,
                "round_prefer_ceil": positions - low >= 0.5 - TIE,
                "ceil": positions > low,
            }.get(self.rounding)
            nearest = low if further is None else low + further.to(DType.f32)
            return x.take(nearest.to(DType.i64).at_least(0).at_most(last), axis)
        squeeze = scale.at_most(1) if self.antialias else Term(x.b, x.b.constant(1.0))
        reach = ((1 if self.mode == "linear" else 2) / squeeze).ceil().to(DType.i64)
        taps = low.to(DType.i64).unsqueeze([1]) + ((reach * 2).count_up() + (1 - reach))
        distance = abs(taps.to(DType.f32) - positions.unsqueeze([1])) * squeeze
        weights = (1 - distance).at_least(0)
        if self.mode == "cubic":
            weights = cubic_filter(distance, self.cube_coefficient)
        if self.exclude_outside:
            weights = ((taps >= 0) & (taps <= last)).select(weights, 0)
        weights = (weights / weights.sum(1, keep_dims=True)).to(x.port.dtype)
        pixels = x.take(taps.at_least(0).at_most(last), axis)
        return (pixels * weights.unsqueeze(range(2, rank - axis + 1))).sum(axis + 1)

    def axis_use(self) -> AxisUse | None:
        # Runtimes filter only along the axes where they expect an image.
        return AxisUse(data=(0,), axis_attributes=("axes",)) if self.mode == "nearest" else None

    def nearest_indices(self, size: int, wanted: float) -> Array:
        """For each output position on an axis, the input position that it copies."""
        positions, _ = self._positions(size, wanted)
        low = np.floor(positions)
        rounded = {
            "round_prefer_floor": low + (positions - low > 0.5 + TIE),
            "round_prefer_ceil": low + (positions - low >= 0.5 - TIE),
            "floor": low,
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
