"""Operators that read between pixels."""

import graphport_ops as ops
from graphport import OutPort, emitter
from graphport_openvino.emitters.neural import geometry
from graphport_openvino.layer import Layer

_MODES = {"nearest": "nearest", "linear": "bilinear", "cubic": "bicubic"}


@emitter(ops.GridSample)
def grid_sample(op: ops.GridSample, x: OutPort, grid: OutPort) -> Layer | str:
    if x.rank != 4 or not x.dtype.is_float:
        return "IR's GridSample takes only images of floats"
    data = {"mode": _MODES[op.mode], "padding_mode": op.padding, "align_corners": op.align_corners}
    return Layer("GridSample", 9, data)


@emitter(ops.ROIAlign)
def roi_align(op: ops.ROIAlign, *inputs: OutPort) -> Layer | str:
    if op.mode == "max":
        return "IR's ROIAlign takes the greatest sample, not the greatest weighted pixel"
    data = {
        "pooled_h": op.size[0],
        "pooled_w": op.size[1],
        "sampling_ratio": op.samples,
        "spatial_scale": op.scale,
        "mode": op.mode,
        "aligned_mode": "half_pixel_for_nn" if op.half_pixel else "asymmetric",
    }
    return Layer("ROIAlign", 9, data)


@emitter(ops.DeformableConvolution)
def deformable_convolution(
    op: ops.DeformableConvolution, x: OutPort, weights: OutPort, offsets: OutPort, *mask: OutPort
) -> Layer | str:
    if x.rank != 4:
        return "IR deforms only convolutions of images"
    data = geometry(op, ops.kernel_of(weights))
    data |= {"group": op.groups, "deformable_group": op.offset_groups}
    data["bilinear_interpolation_pad"] = True
    return Layer("DeformableConvolution", 8, data, [x, offsets, weights, *mask])
