"""Operators that sample images, and those of detectors."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, Extraction, OutPort, extractor
from graphport_onnx.extractors.common import Ints
from graphport_onnx.extractors.convolution import check_kernel, geometry
from graphport_ops import Padding, build

_RENAMED: dict[str, ops.Mode] = {"bilinear": "linear", "bicubic": "cubic"}


@extractor("GridSample", since=16)
def grid_sample(
    b: Builder,
    x: OutPort,
    grid: OutPort,
    *,
    align_corners: int = 0,
    mode: Literal["nearest", "linear", "cubic", "bilinear", "bicubic"] = "linear",
    padding_mode: Padding = "zeros",
) -> OutPort:
    op = ops.GridSample(padding=padding_mode, align_corners=bool(align_corners))
    return b.add(op.replace(mode=_RENAMED.get(mode, mode)), x, grid)


@extractor("AffineGrid", since=20)
def affine_grid(b: Builder, theta: OutPort, size: OutPort, *, align_corners: int = 0) -> OutPort:
    return b.add(ops.AffineGrid(align_corners=bool(align_corners)), theta, size)


@extractor("DeformConv", since=19)
def deform_conv(
    b: Builder,
    x: OutPort,
    weights: OutPort,
    offsets: OutPort,
    bias: OutPort | None = None,
    mask: OutPort | None = None,
    *,
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    offset_group: int = 1,
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    check_kernel(weights, kernel_shape)
    window = geometry("NOTSET", pads, strides, dilations)
    op = ops.DeformableConvolution(groups=group, offset_groups=offset_group, **window)
    y = b.add(op, x, weights, offsets, *([mask] if mask else []))
    return b.add(ops.Add(), y, build.along_axis(b, bias, 1, y.rank)) if bias else y


@extractor("RoiAlign", since=10)
def roi_align(
    b: Builder,
    x: OutPort,
    regions: OutPort,
    images: OutPort,
    *,
    node: Extraction,
    coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] | None = None,
    mode: Literal["avg", "max"] = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> OutPort:
    usual = "half_pixel" if node.source.version >= 16 else "output_half_pixel"
    op = ops.ROIAlign(
        size=(output_height, output_width),
        scale=spatial_scale,
        samples=sampling_ratio,
        mode=mode,
        half_pixel=(coordinate_transformation_mode or usual) == "half_pixel",
    )
    return b.add(op, x, regions, images)


@extractor("MaxRoiPool")
def max_roi_pool(
    b: Builder, x: OutPort, regions: OutPort, *, pooled_shape: Ints, spatial_scale: float = 1.0
) -> OutPort:
    return b.add(ops.ROIPooling(size=pooled_shape, scale=spatial_scale), x, regions)


@extractor("NonMaxSuppression", since=10)
def non_max_suppression(
    b: Builder,
    boxes: OutPort,
    scores: OutPort,
    limit: OutPort | None = None,
    overlap: OutPort | None = None,
    least_score: OutPort | None = None,
    *,
    center_point_box: Literal[0, 1] = 0,
) -> OutPort:
    given = (limit or b.constant(0), overlap or b.constant(0, DType.f32), least_score)
    scalars = (build.as_scalar(b, port) for port in given if port)
    return b.add(ops.NonMaxSuppression(centers=bool(center_point_box)), boxes, scores, *scalars)
