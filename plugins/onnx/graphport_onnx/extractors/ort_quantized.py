"""onnxruntime's quantized operators, as Dequantize, their float form and Quantize."""

from collections.abc import Callable, Sequence
from functools import partial

import graphport_ops as ops
from graphport import Builder, DType, Extraction, ModelError, OutPort, UnsupportedError, extractor
from graphport_onnx.extractors.common import Ints
from graphport_onnx.extractors.convolution import AutoPad, geometry
from graphport_onnx.extractors.ort_layers import embed_layer_norm
from graphport_onnx.extractors.quantization import dequantize, matmul_integer
from graphport_ops import build
from graphport_ops.layouts import Layout
from graphport_ops.terms import Term


def _quantized_like(
    b: Builder, y: OutPort, scale: OutPort | None, zero: OutPort | None, like: OutPort
) -> OutPort:
    if scale is None:
        raise ModelError("the scale of its output is missing")
    return b.add(ops.Quantize(), y, scale, zero or b.constant(0, like.dtype))


@extractor("com.microsoft.QLinearAdd", "com.microsoft.QLinearMul")
def binary(
    b: Builder,
    x: OutPort,
    x_scale: OutPort,
    x_zero: OutPort | None = None,
    y: OutPort | None = None,
    y_scale: OutPort | None = None,
    y_zero: OutPort | None = None,
    scale: OutPort | None = None,
    zero: OutPort | None = None,
    *,
    node: Extraction,
) -> OutPort:
    if y is None or y_scale is None:
        raise ModelError("its second operand or the scale of that is missing")
    op = ops.Add() if node.source.op_type.endswith("Add") else ops.Multiply()
    result = b.add(op, dequantize(b, x, x_scale, x_zero), dequantize(b, y, y_scale, y_zero))
    return _quantized_like(b, result, scale, zero, x)


def _unary(b: Builder, function: Callable[[OutPort], OutPort], *inputs: OutPort | None) -> OutPort:
    """`inputs` are the data, its scale and zero point, and those of the result."""
    if not 4 <= len(inputs) <= 5:
        raise ModelError(f"it has {len(inputs)} inputs, but takes 4 or 5")
    x, x_scale, x_zero, scale, zero = (*inputs, None)[:5]
    if x is None or x_scale is None:
        raise ModelError("its input or the scale of that is missing")
    return _quantized_like(b, function(dequantize(b, x, x_scale, x_zero)), scale, zero, x)


@extractor("com.microsoft.QLinearSigmoid")
def sigmoid(b: Builder, *inputs: OutPort | None) -> OutPort:
    return _unary(b, lambda x: b.add(ops.Sigmoid(), x), *inputs)


@extractor("com.microsoft.QLinearLeakyRelu")
def leaky_relu(b: Builder, *inputs: OutPort | None, alpha: float = 0.01) -> OutPort:
    return _unary(b, lambda x: b.add(ops.LeakyRelu(slope=alpha), x), *inputs)


@extractor("com.microsoft.QLinearSoftmax")
def softmax(b: Builder, *inputs: OutPort | None, opset: int, axis: int = -1) -> OutPort:
    """Before opset 13, Softmax takes all the axes from `axis` on as one."""

    def function(x: OutPort) -> OutPort:
        if opset >= 13 or axis % x.rank == x.rank - 1:
            return b.add(ops.Softmax(axis=axis), x)
        rows = b.add(ops.Reshape(special_zero=True), x, [0] * (axis % x.rank) + [-1])
        return b.add(ops.Reshape(), b.add(ops.Softmax(), rows), build.shape(b, x))

    return _unary(b, function, *inputs)


@extractor("com.microsoft.QLinearGlobalAveragePool")
def global_pool(b: Builder, *inputs: OutPort | None, channels_last: int = 0) -> OutPort:
    def function(x: OutPort) -> OutPort:
        axes = Layout(x.rank, bool(channels_last)).spatial_axes
        return b.add(ops.ReduceMean(keep_dims=True), x, list(axes))

    return _unary(b, function, *inputs)


@extractor("com.microsoft.QLinearAveragePool")
def pool(
    b: Builder,
    *inputs: OutPort | None,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    channels_last: int = 0,
    count_include_pad: int = 0,
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    if ceil_mode and count_include_pad:
        raise UnsupportedError("ceil_mode together with count_include_pad is not supported")
    window = geometry(auto_pad, pads, strides, ())
    op = ops.AvgPool(
        kernel=kernel_shape, ceil_mode=bool(ceil_mode), count_pads=bool(count_include_pad), **window
    )
    layout = Layout(len(kernel_shape) + 2, bool(channels_last))
    return _unary(b, partial(layout.apply, b, op), *inputs)


def _dequantize_each(b: Builder, triples: Sequence[OutPort]) -> list[OutPort]:
    if not triples or len(triples) % 3 or not all(triples):
        raise ModelError("each of its operands needs a scale and a zero point")
    return [dequantize(b, *triples[i : i + 3]) for i in range(0, len(triples), 3)]


@extractor("com.microsoft.QLinearConcat")
def concat(b: Builder, scale: OutPort, zero: OutPort, *triples: OutPort, axis: int) -> OutPort:
    joined = b.add(ops.Concat(axis=axis), *_dequantize_each(b, triples))
    return b.add(ops.Quantize(), joined, scale, zero)


@extractor("com.microsoft.QLinearWhere")
def where(b: Builder, condition: OutPort, *inputs: OutPort) -> OutPort:
    chosen = b.add(ops.Select(), condition, *_dequantize_each(b, inputs[:-2]))
    return b.add(ops.Quantize(), chosen, *inputs[-2:])


@extractor("com.microsoft.QGemm")
def gemm(
    b: Builder,
    x: OutPort,
    x_scale: OutPort,
    x_zero: OutPort,
    y: OutPort,
    y_scale: OutPort,
    y_zero: OutPort,
    bias: OutPort | None = None,
    scale: OutPort | None = None,
    zero: OutPort | None = None,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> OutPort:
    """The bias is added to the integer sums, so `alpha` scales it too."""
    inputs = [dequantize(b, x, x_scale, x_zero), dequantize(b, y, y_scale, y_zero, axis=1 - transB)]
    if bias is not None:
        step = b.add(ops.Multiply(), x_scale, y_scale)
        if bias.rank == 1 and step.type.size in (1, bias.type.size):
            inputs.append(dequantize(b, bias, step, axis=0))
        else:
            inputs.append((Term(b, bias).to(DType.f32) * step).port)
    op = ops.Gemm(transpose_a=bool(transA), transpose_b=bool(transB), alpha=alpha, beta=alpha)
    result = b.add(op, *inputs)
    return _quantized_like(b, result, scale, zero, x) if scale else result


@extractor("com.microsoft.MatMulIntegerToFloat")
def matmul_to_float(
    b: Builder,
    x: OutPort,
    y: OutPort,
    x_scale: OutPort,
    y_scale: OutPort,
    x_zero: OutPort | None = None,
    y_zero: OutPort | None = None,
    bias: OutPort | None = None,
) -> OutPort:
    sums = Term(b, matmul_integer(b, x, y, x_zero, y_zero)).to(DType.f32)
    step = Term(b, x_scale).to(DType.f32) * Term(b, y_scale).to(DType.f32)
    result = (sums * step).to(x_scale.dtype)
    return (result + bias if bias else result).port


@extractor("com.microsoft.DynamicQuantizeMatMul")
def dynamic_matmul(
    b: Builder,
    x: OutPort,
    y: OutPort,
    y_scale: OutPort,
    y_zero: OutPort | None = None,
    bias: OutPort | None = None,
) -> OutPort:
    steps, scale, zero = b.add_node(ops.DynamicQuantize(), x).out_ports
    return matmul_to_float(b, steps, y, scale, y_scale, zero, y_zero, bias)


@extractor("com.microsoft.QEmbedLayerNormalization")
def embedding(b: Builder, *inputs: OutPort | None, epsilon: float = 1e-12) -> list[OutPort]:
    """The inputs of EmbedLayerNormalization, then the scales and zero points of its weights."""
    if len(inputs) != 18 or not (ids := inputs[0]):
        raise ModelError("it needs its ids, and a scale and a zero point for each weight")
    weights = [
        dequantize(b, steps, scale, zero) if steps and scale else None
        for steps, scale, zero in zip(inputs[2:7], inputs[8:13], inputs[13:], strict=True)
    ]
    return embed_layer_norm(b, ids, inputs[1], *weights, *inputs[7:8], epsilon=epsilon)[:2]
