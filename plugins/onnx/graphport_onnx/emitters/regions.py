"""Pooling over regions of interest."""

from graphport import OutPort
from graphport_onnx.emission import Emitter, Value
from graphport_onnx.emitters.table import emits
from graphport_ops.regions import ROIPooling


@emits(ROIPooling)
def roi_pooling(e: Emitter, op: ROIPooling, x: OutPort, regions: OutPort) -> Value:
    return e.node("MaxRoiPool", x, regions, pooled_shape=op.size, spatial_scale=float(op.scale))
