"""Non-maximum suppression."""

import graphport_ops as ops
from graphport import DType, OutPort
from graphport_onnx.emitter import Emitter, Value
from graphport_onnx.emitters import emits
from graphport_onnx.emitters.tensors import i64


@emits(ops.NonMaxSuppression)
def non_max_suppression(
    e: Emitter,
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
