"""Non-maximum suppression."""

import graphport_ops as ops
from graphport import DType, OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value
from graphport_onnx.emitters.tensors import i64


@emitter(ops.NonMaxSuppression)
def non_max_suppression(
    e: NodeWriter,
    op: ops.NonMaxSuppression,
    boxes: OutPort,
    scores: OutPort,
    limit: OutPort,
    *thresholds: OutPort,
) -> Value:
    first, second, *rest = (
        port if port.dtype is DType.f32 else e.node("Cast", port, to=DType.f32)
        for port in (boxes, scores, *thresholds)
    )
    inputs = (first, second, i64(e, limit), *rest)
    return e.node("NonMaxSuppression", *inputs, center_point_box=op.centers)
