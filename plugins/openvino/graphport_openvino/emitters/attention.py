"""Attention."""

import numpy as np

import graphport_ops as ops
from graphport import DType, OutPort, emitter
from graphport_openvino.layer import Layer


def is_plain(op: ops.Attention, q: OutPort, k: OutPort, v: OutPort, *masks: OutPort) -> bool:
    if op.soft_cap or q.dtype is not DType.f32 or any(0 in x.dims for x in (q, k, v)):
        return False
    added = all(mask.dtype is DType.f32 and mask.rank == 4 for mask in masks)
    return q.dims[1] == k.dims[1] and (
        not masks or (added and op.blind_rows == "nan" and not op.causal)
    )


@emitter(ops.Attention)
def attention(op: ops.Attention, *inputs: OutPort) -> Layer | str:
    if not is_plain(op, *inputs):
        return "IR's attention takes only f32, equal heads and a mask that it adds"
    no_mask = [np.zeros((), np.float32)] * (len(inputs) == 3)
    scale = [] if op.scale is None else [*no_mask, np.array(op.scale, np.float32)]
    return Layer("ScaledDotProductAttention", 13, {"causal": op.causal}, [*inputs, *scale])
