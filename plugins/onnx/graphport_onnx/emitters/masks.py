"""Operators that choose elements by their positions."""

import graphport_ops as ops
from graphport import DType, OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value
from graphport_onnx.emitters.tensors import i64


@emitter(ops.Trilu)
def trilu(e: NodeWriter, op: ops.Trilu, x: OutPort, diagonal: OutPort) -> Value | str:
    if x.dtype not in (DType.f16, DType.f32, DType.f64, DType.i64):
        return f"onnxruntime's Trilu lacks {x.dtype}"
    return e.node("Trilu", x, i64(e, diagonal), upper=op.upper)


@emitter(ops.ReverseSequence)
def reverse_sequence(
    e: NodeWriter, op: ops.ReverseSequence, x: OutPort, lengths: OutPort
) -> Value | str:
    batch, time = op.batch_axis % x.rank, op.time_axis % x.rank
    if {batch, time} != {0, 1} or x.dtype is DType.bf16:
        return "ONNX reverses sequences only on the first two axes, and not of bf16"
    if lengths.dims == (1,) and x.dims[batch] != 1:
        return "ONNX needs a length for each sequence"
    return e.node("ReverseSequence", x, i64(e, lengths), batch_axis=batch, time_axis=time)
