"""The layers with which forks resize images."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort, UnsupportedError, extractor
from graphport_caffe.extractors.common import (
    affine,
    clamp,
    counting,
    fixed_sizes,
    require_image,
    require_positive,
)
from graphport_caffe.extractors.pooling import unpool
from graphport_caffe.extractors.shaping import trim
from graphport_ops import build

_AXES = (2, 3)
Filter = Literal["NEAREST", "LINEAR", "CUBIC"]
_MODES: dict[Filter, ops.Mode] = {"NEAREST": "nearest", "LINEAR": "linear"}


@extractor("Interp")
def interp(
    b: Builder,
    x: OutPort,
    like: OutPort | None = None,
    *,
    height: int | None = None,
    width: int | None = None,
    zoom_factor: int | None = None,
    shrink_factor: int | None = None,
    pad_beg: int = 0,
    pad_end: int = 0,
) -> OutPort:
    """DeepLab's and PSPNet's: bilinear, with the corners aligned. Negative pads crop first."""
    require_image(x)
    if max(pad_beg, pad_end) > 0:
        raise ModelError("its pad_beg and pad_end may only be negative or 0")
    x = trim(b, x, dict.fromkeys(_AXES, (-pad_beg, -pad_end)))
    factors = [factor for factor in (zoom_factor, shrink_factor) if factor is not None]
    if like is not None:
        if factors or height or width:
            raise ModelError(
                "it has both a second bottom and a size or factor", "Give one of them."
            )
        sizes = build.shape(b, like, _AXES)
    elif height is not None and width is not None and len(factors) != 1:
        require_positive(height=height, width=width)
        sizes = b.constant([height, width])
    elif factors:
        require_positive(factor=min(factors))
        gaps = b.add(ops.Subtract(), build.shape(b, x, _AXES), 1)
        sizes = affine(b, b.add(ops.Divide(), gaps, shrink_factor or 1), zoom_factor or 1, 1)
    else:
        raise ModelError("it needs a height and a width, a factor, or a second bottom")
    op = ops.Interpolate(axes=_AXES, by="sizes", mode="linear", coordinates="align_corners")
    return b.add(op, x, sizes)


@extractor("Upsample")
def upsample(
    b: Builder,
    x: OutPort,
    mask: OutPort | None = None,
    *,
    scale: float = 2,
    scale_h: int | None = None,
    scale_w: int | None = None,
    upsample_h: int | None = None,
    upsample_w: int | None = None,
    pad_out_h: bool = False,
    pad_out_w: bool = False,
) -> OutPort:
    """With one bottom, YOLO's, which repeats pixels. With a pooling's mask, SegNet's."""
    require_image(x)
    if (scale_h is None) != (scale_w is None) or (upsample_h is None) != (upsample_w is None):
        raise ModelError("it needs both a height and a width, or neither")
    scales = [scale if given is None else given for given in (scale_h, scale_w)]
    if any(factor < 1 or factor % 1 for factor in scales):
        raise UnsupportedError(f"its scale is {min(scales)}, but must be a positive whole number")
    if mask is None:
        if upsample_h is not None or pad_out_h or pad_out_w:
            raise ModelError("with a size of its own, it needs a pooling's mask as a second bottom")
        op = ops.Interpolate(axes=_AXES, by="scales", coordinates="asymmetric", rounding="floor")
        return b.add(op, x, b.constant(scales, DType.f32))
    if upsample_h is not None and upsample_w is not None:
        require_positive(upsample_h=upsample_h, upsample_w=upsample_w)
        return unpool(b, x, mask, b.constant(upsample_h), b.constant(upsample_w))
    height, width = (
        affine(b, build.size(b, x, axis), int(factor), -short)
        for axis, factor, short in zip(_AXES, scales, (pad_out_h, pad_out_w), strict=True)
    )
    return unpool(b, x, mask, height, width)


@extractor("Resample")
def resample(
    b: Builder,
    x: OutPort,
    like: OutPort | None = None,
    *,
    type: Filter = "LINEAR",
    antialias: bool = True,
    height: int = 0,
    width: int = 0,
    factor: float = 1,
) -> OutPort:
    """FlowNet's, which samples at the centers of pixels if both axes change by the same ratio."""
    require_image(x)
    old, ratio = fixed_sizes(x), None
    if like is not None or height or width:
        if factor != 1:
            raise ModelError("it has both a factor and a size", "Give one of them.")
        if like is None:
            require_positive(height=height, width=width)
        sizes = b.constant([height, width]) if like is None else build.shape(b, like, _AXES)
        if old and (new := sizes.ints()) and old[0] * new[1] == old[1] * new[0]:
            ratio = new[0] / old[0]
    elif factor >= 1 and factor % 1 == 0:
        if type != "CUBIC":
            op = ops.Interpolate(axes=_AXES, by="scales", mode=_MODES[type])
            return b.add(op, x, b.constant([factor, factor], DType.f32))
        sizes = affine(b, build.shape(b, x, _AXES), int(factor))
    elif old and factor > 0 and all((size * factor) % 1 == 0 for size in old):
        sizes, ratio = b.constant([int(size * factor) for size in old]), factor
    else:
        cause = f"its factor {factor} does not give a whole size, which forks round differently"
        raise UnsupportedError(cause, "Give the layer a height and a width instead.")
    if ratio and type == "NEAREST":
        op = ops.Interpolate(axes=_AXES, by="sizes", rounding="round_prefer_ceil")
        return b.add(op, x, sizes)
    if ratio and type == "LINEAR" and (ratio >= 1 or not antialias):
        return b.add(ops.Interpolate(axes=_AXES, by="sizes", mode="linear"), x, sizes)
    return _resample_by_axis(b, x, sizes, type, antialias)


def _resample_by_axis(
    b: Builder, x: OutPort, sizes: OutPort, kind: Filter, antialias: bool
) -> OutPort:
    old, new = (build.cast(b, port, x.dtype) for port in (build.shape(b, x, _AXES), sizes))
    steps = b.add(ops.Divide(), old, new)
    widths = b.constant([1, 1], x.dtype)
    if antialias:
        shrinks = b.add(ops.Greater(), b.add(ops.ReduceMax(), steps, [0]), 1)
        widths = b.add(ops.Select(), shrinks, steps, widths)
    for index, axis in enumerate(_AXES):
        step, other = (b.add(ops.Gather(), steps, which) for which in (index, 1 - index))
        positions = b.add(
            ops.Multiply(), counting(b, b.add(ops.Gather(), sizes, index), x.dtype), step
        )
        # The fork starts each axis half a step of the other axis in, and its models expect that.
        positions = b.add(ops.Add(), positions, affine(b, other, 0.5))
        size = build.size(b, x, axis)
        if kind == "NEAREST":
            x = b.add(ops.Gather(axis=axis), x, clamp(b, build.cast(b, positions, DType.i64), size))
            continue
        positions = build.unsqueeze(b, affine(b, positions, 1, -0.5), [1])
        distances = b.add(ops.Abs(), b.add(ops.Subtract(), positions, counting(b, size, x.dtype)))
        distances = b.add(ops.Divide(), distances, b.add(ops.Gather(), widths, index))
        weights = _filter(b, distances, kind)
        total = b.add(ops.ReduceSum(keep_dims=True), weights, [1])
        total = b.add(ops.Select(), b.add(ops.Equal(), total, 0), 1, total)
        weights = b.add(ops.Divide(), weights, total)
        if axis == 2:
            x = b.add(ops.MatMul(), weights, x)
        else:
            x = b.add(ops.MatMul(transpose_b=True), x, weights)
    return x


def _filter(b: Builder, distances: OutPort, kind: Filter) -> OutPort:
    if kind == "LINEAR":
        return b.add(ops.Relu(), affine(b, distances, -1, 1))
    distances = b.add(ops.Minimum(), distances, 2)

    def cubic(first: float, second: float, *others: float) -> OutPort:
        y = affine(b, distances, first, second)
        for coefficient in others:
            y = affine(b, b.add(ops.Multiply(), y, distances), 1, coefficient)
        return y

    near = b.add(ops.LessEqual(), distances, 1)
    return b.add(ops.Select(), near, cubic(1.5, -2.5, 0, 1), cubic(-0.5, 2.5, -4, 2))
