"""Poolings over regions of interest."""

import graphport_ops as ops
from graphport import OutPort, emitter
from graphport_openvino.layer import Layer


@emitter(ops.ROIPooling)
def roi_pooling(op: ops.ROIPooling, x: OutPort, regions: OutPort) -> Layer:
    data = {"output_size": op.size, "spatial_scale": op.scale, "method": "max"}
    return Layer("ROIPooling", 2, data)


@emitter(ops.PSROIPooling)
def psroi_pooling(op: ops.PSROIPooling, x: OutPort, regions: OutPort) -> Layer:
    data = {"output_dim": op.channels, "group_size": op.size, "spatial_scale": op.scale}
    bins = {"mode": "average", "spatial_bins_x": 1, "spatial_bins_y": 1}
    return Layer("PSROIPooling", 1, data | bins)
