"""Upsample and Resize."""

from collections.abc import Sequence
from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort, extractor
from graphport_onnx.extractors.common import Floats, Ints, given
from graphport_ops import build, checks
from graphport_ops.terms import Term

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
    grown = _resize_asymmetric(b, shrunk, b.add(ops.Maximum(), scales, 1), mode, "floor")
    if known is None or ((known > 1).any() and (known < 2).all()):
        # The growth may keep every size and still move pixels, where runtimes would only copy.
        return grown.node.op_as(ops.Interpolate).decompose(b, *grown.node.sources)
    return grown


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
    coordinate_transformation_mode: ops.Coordinates | Literal["tf_crop_and_resize"] = "half_pixel",
    nearest_mode: ops.Rounding = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    antialias: int = 0,
    axes: Ints = (),
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
) -> OutPort:
    scales, sizes = given(scales), given(sizes)
    target = sizes or scales
    if target is None or (scales and sizes and scales.type.size):
        raise ModelError("it needs either scales or sizes")
    op = ops.Interpolate(
        axes=(),
        by="sizes" if sizes else "scales",
        mode=mode,
        rounding=nearest_mode,
        cube_coefficient=cubic_coeff_a,
        antialias=bool(antialias),
        exclude_outside=bool(exclude_outside),
    )
    crops = coordinate_transformation_mode == "tf_crop_and_resize"
    if not crops:
        op = op.replace(coordinates=coordinate_transformation_mode)
        if not sizes or keep_aspect_ratio_policy == "stretch":
            return _interpolate(b, op, x, target, axes)
    elif not given(roi):
        raise ModelError("tf_crop_and_resize needs a region")
    axes = checks.normalize_axes(axes, x.rank) or range(x.rank)
    old = Term(b, x).shape(axes).to(DType.f32)
    factors, lengths = _measures(old, Term(b, target), keep_aspect_ratio_policy)
    y = op.widen(Term(b, x))
    for index, axis in enumerate(axes):
        size, length, scale = (vector.take(index) for vector in (old, lengths, factors))
        if crops and roi:
            bounds = Term(b, roi).to(DType.f32) * (size - 1)
            where = _within(bounds.take(index), bounds.take(len(axes) + index), length)
            inside = ((where >= 0) & (where <= size - 1)).along_axis(axis, x.rank)
            y = inside.select(op.resample(y, axis, where, scale), extrapolation_value)
        else:
            y = op.resample(y, axis, op.positions(size, length, scale), scale)
    return op.narrow(y, x.dtype).port


def _measures(old: Term, target: Term, policy: str) -> tuple[Term, Term]:
    """The scale and the new size of each axis, given the one or the other."""
    if target.port.dtype.is_float:
        return target, (old * target).to(DType.i64)
    scales = target.to(DType.f32) / old
    if policy == "stretch":
        return scales, target
    scale = scales.apply(ops.ReduceMin() if policy == "not_larger" else ops.ReduceMax(), [0])
    return scale.apply(ops.Broadcast(), old.shape()), (old * scale + 0.5).to(DType.i64)


def _within(start: Term, stop: Term, length: Term) -> Term:
    """Positions spread evenly from one to another, or the middle if there is to be only one."""
    gaps = (length - 1).to(DType.f32)
    spread = length.count_up().to(DType.f32) * (stop - start) / gaps.at_least(1) + start
    return (gaps > 0).select(spread, (start + stop) * 0.5)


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
