"""Pooling over regions of interest."""

import graphport_ops as ops
from graphport import OutPort
from graphport_onnx.emitter import Emitter, Value
from graphport_onnx.emitters import emits


@emits(ops.ROIPooling)
def roi_pooling(e: Emitter, op: ops.ROIPooling, x: OutPort, regions: OutPort) -> Value:
    return e.node("MaxRoiPool", x, regions, pooled_shape=op.size, spatial_scale=float(op.scale))
