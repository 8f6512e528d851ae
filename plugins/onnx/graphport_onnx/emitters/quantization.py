"""Quantizers and products of integers."""

import graphport_ops as ops
from graphport import OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value
from graphport_onnx.emitters.layers import window_attributes


@emitter(ops.Quantize, ops.Dequantize)
def affine(e: NodeWriter, op: ops.Affine, *inputs: OutPort) -> Value:
    axis = None if e.opset < 13 and inputs[1].type.size == 1 else op.axis
    return e.node(f"{op.type_name}Linear", *inputs, axis=axis, block_size=op.block_size or None)


@emitter(ops.DynamicQuantize)
def dynamic_quantize(e: NodeWriter, op: ops.DynamicQuantize, x: OutPort) -> list[Value]:
    return e.nodes("DynamicQuantizeLinear", 3, x)


def _zero_for_each_row(op: ops.MatMulInteger, *inputs: OutPort) -> str | None:
    single = inputs[2].type.size == 1
    return None if single else "onnxruntime's MatMulInteger takes no zero point for each row"


@emitter(ops.MatMulInteger)
def matmul_integer(e: NodeWriter, op: ops.MatMulInteger, *inputs: OutPort) -> Value | str:
    if reason := _zero_for_each_row(op, *inputs):
        return reason
    return e.node("MatMulInteger", *inputs)


def _beyond_conv_integer(op: ops.ConvolutionInteger, *inputs: OutPort) -> str | None:
    if inputs[3].type.size != 1:
        return "onnxruntime's ConvInteger takes no zero point for each channel"
    windows = op.windows(ops.kernel_of(inputs[1]))
    if op.auto_pad != "explicit" and any(w.dilation > 1 or w.extent < w.stride for w in windows):
        return "onnxruntime's ConvInteger would pad these windows wrongly"
    return None


@emitter(ops.ConvolutionInteger)
def convolution_integer(e: NodeWriter, op: ops.ConvolutionInteger, *inputs: OutPort) -> Value | str:
    if reason := _beyond_conv_integer(op, *inputs):
        return reason
    window = window_attributes(op, ops.kernel_of(inputs[1]), inputs[0])
    return e.node("ConvInteger", *inputs, group=op.groups, **window)
