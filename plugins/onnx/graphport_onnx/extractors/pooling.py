"""Poolings, and the operators that undo them."""

import math
from typing import Literal

import graphport_ops as ops
from graphport import Builder, Extraction, OutPort, extractor
from graphport_onnx.extractors.common import Ints
from graphport_onnx.extractors.convolution import AutoPad, geometry
from graphport_ops import build
from graphport_ops.terms import Term


@extractor("AveragePool")
def average_pool(
    b: Builder,
    x: OutPort,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    window = geometry(auto_pad, pads, strides, dilations)
    op = ops.AvgPool(kernel=kernel_shape, ceil_mode=bool(ceil_mode), **window)
    return b.add(op.replace(count_pads=bool(count_include_pad)), x)


@extractor("MaxPool")
def max_pool(
    b: Builder,
    x: OutPort,
    *,
    node: Extraction,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: Literal[0, 1] = 0,
    strides: Ints = (),
) -> list[OutPort]:
    window = geometry(auto_pad, pads, strides, dilations)
    window |= {"kernel": kernel_shape, "ceil_mode": bool(ceil_mode)}
    if not node.uses_output(1):
        return [b.add(ops.MaxPool(**window), x)]
    op = ops.MaxPoolWithIndices(column_major=storage_order == 1, **window)
    return b.add_node(op, x).out_ports


@extractor("MaxUnpool", since=9)
def max_unpool(
    b: Builder,
    x: OutPort,
    indices: OutPort,
    shape: OutPort | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    if shape is None:
        windows = ops.Windowed(**geometry("NOTSET", pads, strides, ())).windows(kernel_shape)
        grown = (
            ((Term(b, x).size(axis) - 1) * w.stride + (w.kernel - w.begin - w.end)).port
            for axis, w in enumerate(windows, 2)
        )
        shape = build.vector(b, build.shape(b, x, [0, 1]), *grown)
    zeros = build.full(b, b.add(ops.ReduceProd(keep_dims=True), shape, [0]), 0, x.dtype)
    filled = b.add(ops.ScatterElements(), zeros, build.as_vector(b, indices), build.as_vector(b, x))
    return build.reshape(b, filled, shape)


@extractor("Col2Im", since=18)
def col2im(
    b: Builder,
    columns: OutPort,
    image_shape: OutPort,
    block_shape: OutPort,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    window = geometry("NOTSET", pads, strides, dilations)
    window.pop("auto_pad", None)
    return b.add(ops.Col2Im(**window), columns, image_shape, block_shape)


@extractor("GlobalAveragePool", "GlobalMaxPool")
def global_pool(b: Builder, x: OutPort, *, node: Extraction) -> OutPort:
    kind = ops.ReduceMax if node.source.op_type == "GlobalMaxPool" else ops.ReduceMean
    return b.add(kind(keep_dims=True), x, list(range(2, x.rank)))


@extractor("GlobalLpPool")
def global_lp_pool(b: Builder, x: OutPort, *, p: float = 2) -> OutPort:
    powers = abs(Term(b, x).widened()).apply(ops.Power(), p)
    total = powers.apply(ops.ReduceSum(keep_dims=True), list(range(2, x.rank)))
    return total.apply(ops.Power(), 1 / p).to(x.dtype).port


@extractor("LpPool")
def lp_pool(
    b: Builder,
    x: OutPort,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: float = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    window = geometry(auto_pad, pads, strides, dilations)
    op = ops.AvgPool(kernel=kernel_shape, ceil_mode=bool(ceil_mode), count_pads=True, **window)
    # With the overhang as padding, every mean is the sum over the whole kernel's size.
    op = op.replace(ceil_mode=False, pads_end=[w.end for w in op.floor_windows()])
    total = abs(Term(b, x).widened()).apply(ops.Power(), p).apply(op) * math.prod(kernel_shape)
    return total.apply(ops.Power(), 1 / p).to(x.dtype).port
