"""Convolutions and the other layers that multiply by a matrix."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

import graphport_ops as ops
from graphport import (
    Array,
    Builder,
    Dim,
    DType,
    Extraction,
    ModelError,
    OutPort,
    Tensor,
    UnsupportedError,
    extractor,
)
from graphport.dims import bounds, product
from graphport.text_format import Message
from graphport_caffe.aliasing import IN_PLACE_PROBLEM
from graphport_caffe.extractors.common import axis_of, merge_axes, per_axis, require_positive
from graphport_caffe.fillers import filled
from graphport_caffe.weights import Blobs
from graphport_ops import build
from graphport_ops.terms import Term


@extractor("Convolution", "Deconvolution", "DepthwiseConvolution", "ConvolutionDepthwise", "Im2col")
def convolution(
    b: Builder,
    first: OutPort,
    *others: OutPort,
    node: Extraction,
    blobs: Blobs,
    num_output: int = 0,
    bias_term: bool = True,
    group: int = 1,
    axis: int = 1,
    kernel_size: Sequence[int] = (),
    kernel_h: int | None = None,
    kernel_w: int | None = None,
    stride: Sequence[int] = (),
    stride_h: int | None = None,
    stride_w: int | None = None,
    pad: Sequence[int] = (),
    pad_h: int | None = None,
    pad_w: int | None = None,
    dilation: Sequence[int] = (),
    hole: Sequence[int] = (),
    weight_filler: Message | None = None,
    bias_filler: Message | None = None,
    in_place: bool = False,
) -> list[OutPort]:
    kind, axis = node.source.op_type, axis_of(first, axis)
    channels, axes = first.dims[axis], first.rank - axis - 1
    if dilation and hole:  # DeepLab's first name for it.
        raise ModelError("it has both a dilation and a hole", "Give one of them.")
    kernel = per_axis("kernel", kernel_size, (kernel_h, kernel_w), axes)
    require_positive(kernel_size=min(kernel or kernel_size, default=0), group=group)
    pads = per_axis("pad", pad, (pad_h, pad_w), axes)
    op = (ops.ConvolutionTranspose if kind == "Deconvolution" else ops.Convolution)(
        strides=per_axis("stride", stride, (stride_h, stride_w), axes),
        dilations=per_axis("dilation", dilation or hole, (), axes),
        pads_begin=pads,
        pads_end=pads,
    )
    if kind in ("Im2col", "ConvolutionDepthwise"):
        # These have a group for each channel, whatever the prototxt says.
        if not isinstance(channels, int):
            raise UnsupportedError("its channels are not fixed", "Fix them with --input.")
        group = num_output = channels
    if kind == "Im2col":
        shape = (group * math.prod(kernel), 1, *kernel)
        weights = [b.constant(Tensor.computed(DType.f32, shape, partial(_picking, shape)))]
    else:
        require_positive(num_output=num_output)
        if num_output % group or (isinstance(channels, int) and channels % group):
            raise ModelError(
                f"{channels} inputs and {num_output} outputs cannot form {group} groups"
            )
        outer, inner = (channels, num_output) if kind == "Deconvolution" else (num_output, channels)
        shapes: list[Sequence[Dim]] = [(outer, inner // group, *kernel), (num_output,)]
        shapes = shapes[: 1 + bias_term]
        if not blobs.tensors and (made := filled(shapes, weight_filler, bias_filler, blobs.frozen)):
            node.warn("no weights are stored for it, so they come from its fillers, as in Caffe")
            blobs = replace(blobs, tensors=made)
        weights = blobs.take(b, *shapes)
    tops = [_convolve(b, op.replace(groups=group), x, axis, weights) for x in (first, *others)]
    # Caffe copies the windows out first, unless they are single pixels.
    copies = any(size != 1 for size in (*kernel, *op.strides)) or any(pads)
    if in_place and (not copies or tops[0].dims != first.dims):
        raise UnsupportedError(IN_PLACE_PROBLEM)
    return tops


def _picking(shape: Sequence[int]) -> Array:
    """Kernels that each copy one position of the window."""
    taps = math.prod(shape[2:])
    return np.tile(np.eye(taps, dtype=np.float32), (shape[0] // taps, 1)).reshape(shape)


def _convolve(
    b: Builder, op: ops.Grouped, x: OutPort, axis: int, weights: list[OutPort]
) -> OutPort:
    if axis == x.rank - 1:  # Without spatial axes, as after an InnerProduct, there is no kernel.
        weights = [build.unsqueeze(b, weights[0], [2]), *weights[1:]]
        y = _convolve(b, op, build.unsqueeze(b, x, [x.rank]), axis, weights)
        return build.squeeze(b, y, [x.rank])
    if isinstance(op, ops.Convolution):
        x = _with_room(b, op, x, ops.kernel_of(weights[0]))
    if axis == 1:
        return b.add(op, x, *weights)
    y = b.add(op, build.reshape(b, x, -1, build.shape(b, x, range(axis, x.rank))), *weights)
    leading = [build.size(b, x, index) for index in range(axis)]
    return build.reshape(b, y, *leading, build.shape(b, y, range(1, y.rank)))


def _with_room(b: Builder, op: ops.Grouped, x: OutPort, kernel: Sequence[int]) -> OutPort:
    """Caffe divides toward zero, so it keeps a window that overhangs by less than its stride."""
    ends: list[OutPort | int] = [0] * x.rank
    for axis, w in enumerate(op.windows(kernel), x.rank - len(kernel)):
        least = w.extent - w.begin - w.end
        if w.stride > 1 and max(bounds(x.dims[axis])[0], 1) < least:
            ends[axis] = (least - Term(b, x).size(axis)).at_least(0).at_most(w.stride - 1).port
    if not any(isinstance(end, OutPort) for end in ends):
        return x
    return b.add(ops.Pad(), x, [0] * x.rank, build.vector(b, *ends))


def dense(
    b: Builder, x: OutPort, weights: OutPort, *bias: OutPort, transposed: bool = False
) -> OutPort:
    """Multiply the last axis by weights [out, in], or by `transposed` ones."""
    if x.rank == 2:
        return b.add(ops.Gemm(transpose_b=not transposed), x, weights, *bias)
    y = b.add(ops.MatMul(transpose_b=not transposed), x, weights)
    return b.add(ops.Add(), y, *bias) if bias else y


@extractor("InnerProduct")
def inner_product(
    b: Builder,
    x: OutPort,
    *,
    blobs: Blobs,
    num_output: int,
    bias_term: bool = True,
    axis: int = 1,
    transpose: bool = False,
) -> OutPort:
    require_positive(num_output=num_output)
    axis = axis_of(x, axis)
    shape = (num_output, product(x.dims[axis:]))[:: -1 if transpose else 1]
    weights, *bias = blobs.take(b, *[shape, (num_output,)][: 1 + bias_term])
    rows = merge_axes(b, x, axis, weights.dims[0 if transpose else 1])
    return dense(b, rows, weights, *bias, transposed=transpose)


@extractor("Embed")
def embed(
    b: Builder, x: OutPort, *, blobs: Blobs, num_output: int, input_dim: int, bias_term: bool = True
) -> OutPort:
    require_positive(num_output=num_output, input_dim=input_dim)
    table, *bias = blobs.take(b, *[(input_dim, num_output), (num_output,)][: 1 + bias_term])
    y = b.add(ops.Gather(), table, build.cast(b, x, DType.i64))
    return b.add(ops.Add(), y, *bias) if bias else y
