"""Quantized operators. The QLinear ones become Dequantize, their float form and Quantize."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, OutPort, extractor
from graphport_onnx.extractors.common import Ints
from graphport_onnx.extractors.convolution import AutoPad, check_kernel, geometry
from graphport_onnx.values import dtype_of
from graphport_ops import build


def _zero_point(b: Builder, zero_point: OutPort | None, dtype: DType) -> OutPort:
    return zero_point or b.constant(0, dtype)


def _zeros_like(b: Builder, scale: OutPort, dtype: DType) -> OutPort:
    if (tensor := scale.constant) is None:
        return build.full(b, build.shape(b, scale), 0, dtype)
    return b.constant(np.zeros(tensor.shape, dtype.numpy))


@extractor("QuantizeLinear", since=10)
@extractor("com.microsoft.QuantizeLinear")
def quantize(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    zero_point: OutPort | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> OutPort:
    """`saturate` only concerns 8-bit floats, which are refused."""
    if zero_point is None:
        dtype = dtype_of(output_dtype) if output_dtype else DType.u8
        zero_point = _zeros_like(b, scale, dtype)
    working = dtype_of(precision) if precision else scale.dtype
    x, scale = build.cast(b, x, working), build.cast(b, scale, working)
    return b.add(ops.Quantize(axis=axis, block_size=block_size), x, scale, zero_point)


@extractor("DequantizeLinear", since=10)
@extractor("com.microsoft.DequantizeLinear")
def dequantize(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    zero_point: OutPort | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> OutPort:
    scale = build.cast(b, scale, dtype_of(output_dtype)) if output_dtype else scale
    op = ops.Dequantize(axis=axis, block_size=block_size)
    return b.add(op, x, scale, *([zero_point] if zero_point else []))


@extractor("DynamicQuantizeLinear", since=11)
def dynamic_quantize(b: Builder, x: OutPort) -> list[OutPort]:
    return b.add_node(ops.DynamicQuantize(), x).out_ports


@extractor("MatMulInteger", since=10)
def matmul_integer(
    b: Builder, x: OutPort, y: OutPort, x_zero: OutPort | None = None, y_zero: OutPort | None = None
) -> OutPort:
    zeros = _zero_point(b, x_zero, x.dtype), _zero_point(b, y_zero, y.dtype)
    return b.add(ops.MatMulInteger(), x, y, *zeros)


@extractor("ConvInteger", since=10)
def conv_integer(
    b: Builder,
    x: OutPort,
    weights: OutPort,
    x_zero: OutPort | None = None,
    w_zero: OutPort | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    check_kernel(weights, kernel_shape)
    op = ops.ConvolutionInteger(groups=group, **geometry(auto_pad, pads, strides, dilations))
    zeros = _zero_point(b, x_zero, x.dtype), _zero_point(b, w_zero, weights.dtype)
    return b.add(op, x, weights, *zeros)


@extractor("QLinearMatMul", since=10)
def qlinear_matmul(
    b: Builder,
    x: OutPort,
    x_scale: OutPort,
    x_zero: OutPort,
    y: OutPort,
    y_scale: OutPort,
    y_zero: OutPort,
    scale: OutPort,
    zero_point: OutPort,
) -> OutPort:
    x_scale, y_scale, scale = (build.cast(b, port, DType.f32) for port in (x_scale, y_scale, scale))
    left = dequantize(b, x, x_scale, x_zero, axis=-2)
    product = b.add(ops.MatMul(), left, dequantize(b, y, y_scale, y_zero, axis=-1))
    return quantize(b, product, scale, zero_point, axis=-2)


@extractor("QLinearConv", since=10)
def qlinear_conv(
    b: Builder,
    x: OutPort,
    x_scale: OutPort,
    x_zero: OutPort,
    weights: OutPort,
    w_scale: OutPort,
    w_zero: OutPort,
    scale: OutPort,
    zero_point: OutPort,
    bias: OutPort | None = None,
    *,
    auto_pad: AutoPad = "NOTSET",
    dilations: Ints = (),
    group: int = 1,
    kernel_shape: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    check_kernel(weights, kernel_shape)
    if w_zero.type.size != w_scale.type.size:
        w_zero = b.add(ops.Broadcast(), w_zero, build.shape(b, w_scale))
    inputs = [dequantize(b, x, x_scale, x_zero), dequantize(b, weights, w_scale, w_zero, axis=0)]
    if bias is not None:
        inputs.append(dequantize(b, bias, b.add(ops.Multiply(), x_scale, w_scale), axis=0))
    op = ops.Convolution(groups=group, **geometry(auto_pad, pads, strides, dilations))
    return quantize(b, b.add(op, *inputs), scale, zero_point)
