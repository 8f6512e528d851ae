"""Which of the old runtimes' few ways to resize computes an Interpolate exactly."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

import graphport_ops as ops
from graphport import OutPort
from graphport_openvino.old.queries import sizes

Kernel = Literal["nearest", "align_corners", "asymmetric", "half_pixel"]
"""Nearest is at half-pixel coordinates with ties rounded up; the others are linear."""


@dataclass(frozen=True)
class Axis:
    """One axis of a resize, at the present input shape."""

    index: int
    old: int
    new: int
    wanted: float
    """The size or the scale that the operator is given."""


def axes_of(op: ops.Interpolate, x: OutPort, target: OutPort) -> list[Axis] | None:
    """The axes that the operator names, unless their new sizes depend on data."""
    shape, values = op.infer(x, target), target.current_value
    if values is None or not x.type.size or not shape.size:
        return None
    new = [size for size in shape.shape or () if isinstance(size, int)]
    pairs = zip(op.axes, values.tolist(), strict=True)
    return [Axis(axis % x.rank, sizes(x)[axis], new[axis], wanted) for axis, wanted in pairs]


def changes(op: ops.Interpolate, axis: Axis) -> bool:
    return axis.old != axis.new or not keeps_ratio(op, axis)


def keeps_ratio(op: ops.Interpolate, axis: Axis) -> bool:
    """Whether the operator steps by the ratio of the sizes, as the old layers always do."""
    if op.by == "sizes" or op.coordinates == "align_corners":
        return True
    return bool(np.float32(axis.new) / np.float32(axis.old) == np.float32(axis.wanted))


def kernel_of(op: ops.Interpolate, axes: list[Axis]) -> Kernel | None:
    if op.mode == "nearest":
        return "nearest" if all(_picks_centers(op, axis) for axis in axes) else None
    if op.mode != "linear" or not all(keeps_ratio(op, axis) for axis in axes):
        return None
    if op.antialias and any(axis.new < axis.old for axis in axes):
        return None
    match op.coordinates:
        case "align_corners" | "asymmetric" | "half_pixel":
            return op.coordinates
        case "half_pixel_symmetric":
            return "half_pixel"
        case "pytorch_half_pixel" if all(axis.new > 1 or axis.old == 1 for axis in axes):
            return "half_pixel"
    return None


def _picks_centers(op: ops.Interpolate, axis: Axis) -> bool:
    """Whether each new pixel copies the old one under its center, and no center is on an edge.

    There, the runtime's rounding errors would decide.
    """
    under, rest = np.divmod((2 * np.arange(axis.new) + 1) * axis.old, 2 * axis.new)
    exact_step = axis.old % axis.new == 0
    clear = exact_step or np.minimum(rest, 2 * axis.new - rest).min() > axis.old * axis.new * 1e-6
    return bool(clear) and np.array_equal(op.nearest_indices(axis.old, axis.wanted), under)


def may_have_ties(op: ops.Interpolate) -> bool:
    """Whether 2021.4 may place a pixel a rounding error beside the edge between two old ones."""
    plain = op.rounding in ("floor", "ceil") and op.coordinates != "align_corners"
    return op.mode == "nearest" and not plain


def has_ties(op: ops.Interpolate, axis: Axis) -> bool:
    if not may_have_ties(op) or not changes(op, axis):
        return False
    if op.rounding in ("floor", "ceil"):
        return True  # The last pixel is on an edge.
    if op.coordinates != "align_corners" and keeps_ratio(op, axis):
        if math.frexp(axis.new / axis.old)[0] == 0.5:  # Nothing is rounded.
            return False
    variants = (op.replace(rounding=mode) for mode in ("round_prefer_floor", "round_prefer_ceil"))
    lower, upper = (each.nearest_indices(axis.old, axis.wanted) for each in variants)
    return not np.array_equal(lower, upper)


def holds_at_any_size(op: ops.Interpolate, target: OutPort) -> bool:
    """Whether the kernel that suits the present shape is also right after a reshape."""
    scales = target.value if op.by == "scales" else None
    if scales is not None and (scales % 1 == 0).all():
        return op.mode != "nearest" or repeats_pixels(op)
    plain = op.mode == "linear" and not op.antialias
    return plain and (op.by == "sizes" or op.coordinates == "align_corners")


def repeats_pixels(op: ops.Interpolate) -> bool:
    """Whether, enlarging by a whole number, it repeats each pixel so many times."""
    if op.mode != "nearest":
        return False
    if op.coordinates in ("asymmetric", "tf_half_pixel_for_nn"):
        return op.rounding == "floor"
    return op.coordinates != "align_corners" and op.rounding.startswith("round")
