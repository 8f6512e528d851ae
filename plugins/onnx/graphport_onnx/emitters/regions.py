"""Pooling over regions of interest."""

import graphport_ops as ops
from graphport import OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value


@emitter(ops.ROIPooling)
def roi_pooling(e: NodeWriter, op: ops.ROIPooling, x: OutPort, regions: OutPort) -> Value:
    return e.node("MaxRoiPool", x, regions, pooled_shape=op.size, spatial_scale=float(op.scale))
