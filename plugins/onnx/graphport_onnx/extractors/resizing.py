"""Upsample and Resize."""

from collections.abc import Sequence
from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort, UnsupportedError, extractor
from graphport_onnx.extractors.common import Floats, Ints, given
from graphport_ops import build, checks

# Version 1 of Upsample says "bilinear", and some exporters kept that word in later versions.
OldMode = Literal["nearest", "linear", "bilinear"]


@extractor("Upsample")
def upsample_1(
    b: Builder, x: OutPort, *, height_scale: float, width_scale: float, mode: OldMode = "nearest"
) -> OutPort:
    for name, scale in (("height_scale", height_scale), ("width_scale", width_scale)):
        if not scale >= 1:
            raise ModelError(f"its {name} is {scale:g}, but must be at least 1")
    if x.shape is not None and x.rank != 4:
        raise ModelError(f"it needs an input laid out as [N,C,H,W], not {x.type}")
    return upsample_7(b, x, scales=[1, 1, height_scale, width_scale], mode=mode)


@extractor("Upsample", since=7)
def upsample_7(b: Builder, x: OutPort, *, scales: Floats, mode: OldMode = "nearest") -> OutPort:
    return upsample_9(b, x, b.constant(scales, DType.f32), mode=mode)


@extractor("Upsample", since=9)
def upsample_9(b: Builder, x: OutPort, scales: OutPort, *, mode: OldMode = "nearest") -> OutPort:
    known = scales.current_value
    if known is not None and not (known >= 1).all():
        listed = ", ".join(f"{scale:g}" for scale in known.reshape(-1).tolist())
        raise ModelError(f"its scales are [{listed}], but each must be at least 1")
    return _resize_asymmetric(b, x, scales, mode, "floor")


@extractor("Resize", since=10)
def resize_10(b: Builder, x: OutPort, scales: OutPort, *, mode: OldMode = "nearest") -> OutPort:
    known = scales.value
    if mode != "nearest" or (known is not None and (known >= 1).all()):
        return _resize_asymmetric(b, x, scales, mode, "floor")
    # Nearest rounds down on the axes that grow, and up on those that shrink.
    shrunk = _resize_asymmetric(b, x, b.add(ops.Minimum(), scales, 1), mode, "ceil")
    return _resize_asymmetric(b, shrunk, b.add(ops.Maximum(), scales, 1), mode, "floor")


def _resize_asymmetric(
    b: Builder, x: OutPort, scales: OutPort, mode: OldMode, rounding: ops.Rounding
) -> OutPort:
    op = ops.Interpolate(
        axes=(),
        by="scales",
        mode="nearest" if mode == "nearest" else "linear",
        coordinates="asymmetric",
        rounding=rounding,
    )
    return _interpolate(b, op, x, scales, ())


@extractor("Resize", since=11)
def resize(
    b: Builder,
    x: OutPort,
    roi: OutPort | None = None,
    scales: OutPort | None = None,
    sizes: OutPort | None = None,
    *,
    mode: ops.Mode = "nearest",
    coordinate_transformation_mode: ops.Coordinates = "half_pixel",
    nearest_mode: ops.Rounding = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    antialias: int = 0,
    axes: Ints = (),
    keep_aspect_ratio_policy: str = "stretch",
) -> OutPort:
    """`roi` and `extrapolation_value` only concern tf_crop_and_resize, which is refused."""
    scales, sizes = given(scales), given(sizes)
    target = sizes or scales
    if target is None or (scales and sizes and scales.type.size):
        raise ModelError("it needs either scales or sizes")
    if sizes and keep_aspect_ratio_policy != "stretch":
        raise UnsupportedError(
            f"the aspect ratio policy '{keep_aspect_ratio_policy}' is not supported"
        )
    op = ops.Interpolate(
        axes=(),
        by="sizes" if sizes else "scales",
        mode=mode,
        coordinates=coordinate_transformation_mode,
        rounding=nearest_mode,
        cube_coefficient=cubic_coeff_a,
        antialias=bool(antialias),
        exclude_outside=bool(exclude_outside),
    )
    return _interpolate(b, op, x, target, axes)


def _interpolate(
    b: Builder, op: ops.Interpolate, x: OutPort, target: OutPort, axes: Sequence[int]
) -> OutPort:
    """Resize only the axes that may change: runtimes are limited in the others."""
    count = target.type.size
    rank = count if x.shape is None and count and not axes else x.rank
    axes = checks.normalize_axes(axes, rank) or range(rank)
    if count not in (None, len(axes)):
        raise ModelError(f"it has {count} {op.by}, but needs one for each of {len(axes)} axes")
    target = build.cast(b, build.as_vector(b, target), DType.i64 if op.by == "sizes" else DType.f32)
    if op.by == "scales":
        known = None if target.value is None else target.value.tolist()
        same = [known is not None and known[index] == 1 for index in range(len(axes))]
    else:
        known = None if x.shape is None or b.graph.resizable else checks.current_dims(target)
        same = [known is not None and known[i] == x.dims[axis] for i, axis in enumerate(axes)]
    kept = sorted((i for i in range(len(axes)) if not same[i]), key=axes.__getitem__)
    if not kept:
        return x
    if rank == 4 and {axes[index] for index in kept} < {2, 3} <= set(axes):
        kept = [axes.index(2), axes.index(3)]
    op = op.replace(axes=[axes[index] for index in kept])
    return b.add(
        op, x, target if kept == list(range(len(axes))) else b.add(ops.Gather(), target, kept)
    )
