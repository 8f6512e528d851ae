"""Operators that read between pixels."""

import graphport_ops as ops
from graphport import DType, OutPort, dims, emitter
from graphport_onnx.emitter import Input, NodeWriter, Value
from graphport_onnx.emitters.layers import window_attributes
from graphport_onnx.emitters.tensors import i64
from graphport_ops.checks import current_dims


def _grid_limits(op: ops.GridSample, x: OutPort, grid: OutPort) -> str | None:
    runs = x.dtype is grid.dtype and (x.rank == 4 or (x.rank == 5 and op.mode != "cubic"))
    return None if runs else "onnxruntime samples only images and volumes of floats"


@emitter(ops.GridSample)
def grid_sample(e: NodeWriter, op: ops.GridSample, x: OutPort, grid: OutPort) -> Value | str:
    if reason := _grid_limits(op, x, grid):
        return reason
    if e.opset < 20 and x.dtype is DType.f64:
        return "onnxruntime's GridSample of f64 needs opset 20"
    return e.node(
        "GridSample", x, grid, mode=op.mode, padding_mode=op.padding, align_corners=op.align_corners
    )


@emitter(ops.AffineGrid)
def affine_grid(e: NodeWriter, op: ops.AffineGrid, theta: OutPort, size: OutPort) -> Value | str:
    if theta.dtype is not DType.f32:
        return "onnxruntime's AffineGrid computes only f32"
    batch, _, *sizes = current_dims(size) or []
    if op.align_corners and any(dims.may_equal(n, 1) for n in sizes):
        return "runtimes differ on where a single pixel lies between aligned corners"
    shape: Input = i64(e, size)
    if batch != theta.dims[0] or theta.node.graph.resizable:
        rest = e.node("Slice", shape, [1], [2 + len(sizes)])
        shape = e.node("Concat", e.node("Gather", e.node("Shape", theta), [0]), rest, axis=0)
    return e.node("AffineGrid", theta, shape, align_corners=op.align_corners)


@emitter(ops.ROIAlign)
def roi_align(
    e: NodeWriter, op: ops.ROIAlign, x: OutPort, regions: OutPort, images: OutPort
) -> Value:
    return e.node(
        "RoiAlign",
        *(x, regions, i64(e, images)),
        coordinate_transformation_mode="half_pixel" if op.half_pixel else "output_half_pixel",
        mode=op.mode,
        output_height=op.size[0],
        output_width=op.size[1],
        sampling_ratio=op.samples,
        spatial_scale=float(op.scale),
    )


def _not_an_image(op: ops.DeformableConvolution, x: OutPort) -> str | None:
    return None if x.rank == 4 else "onnxruntime deforms only convolutions of images"


@emitter(ops.DeformableConvolution)
def deformable_convolution(
    e: NodeWriter,
    op: ops.DeformableConvolution,
    x: OutPort,
    weights: OutPort,
    offsets: OutPort,
    mask: OutPort | None = None,
) -> Value | str:
    if reason := _not_an_image(op, x):
        return reason
    geometry = window_attributes(op, ops.kernel_of(weights), x)
    groups = {"group": op.groups, "offset_group": op.offset_groups}
    return e.node("DeformConv", x, weights, offsets, None, mask, **groups, **geometry)
