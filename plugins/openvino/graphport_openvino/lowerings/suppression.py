"""Non-maximum suppression."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Match, OutPort, TensorType, patterns
from graphport_openvino.ir.native import Native
from graphport_openvino.lowerings import lowering
from graphport_ops import build

_F32 = np.finfo(np.float32)


@lowering("ir-suppression", patterns.op(ops.NonMaxSuppression))
def suppression(b: Builder, match: Match) -> OutPort:
    """Give NonMaxSuppression the thresholds with which OpenVINO picks the same boxes."""
    op, rows = match.root.op_as(ops.NonMaxSuppression), match.root.out_port().type
    boxes, scores, limit, *thresholds = match.root.sources
    boxes, scores, overlap, *least = (
        build.cast(b, port, DType.f32) for port in (boxes, scores, *thresholds)
    )
    if boxes.shape is None or boxes.dims[-1] != 4:  # The runtime has to know that size.
        boxes = build.reshape(b, boxes, build.shape(b, boxes, [0, 1]), 4)
    # The runtime also drops a box that overlaps by exactly the threshold, so it gets the next one.
    step = b.add(ops.Maximum(), b.add(ops.Multiply(), overlap, _F32.eps * 0.6), _F32.tiny)
    overlap = b.add(ops.Add(), overlap, step)
    data = {
        "box_encoding": "center" if op.centers else "corner",
        "sort_result_descending": False,
        "output_type": "i64",
    }
    types = [rows, TensorType(DType.f32, rows.shape), TensorType(DType.i64, (1,))]
    layer = Native(layer_type="NonMaxSuppression", version=9, data=list(data.items()), types=types)
    return b.add(layer, boxes, scores, limit, overlap, least[0] if least else _F32.min)
