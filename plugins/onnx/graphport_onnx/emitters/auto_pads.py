"""Paddings that onnxruntime gets wrong, for other emitters to use."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

import graphport_ops as ops
from graphport import OutPort
from graphport_onnx.emitter import Input, NodeWriter
from graphport_onnx.emitters.tensors import spatial_sizes

W = TypeVar("W", bound=ops.Windowed)


def fit_windows(
    e: NodeWriter, op: W, kernel: Sequence[int], x: OutPort, values: Input = None
) -> tuple[W, Input]:
    """An operator and its input, such that onnxruntime's automatic pads are right at any size.

    It refuses them for a dilated convolution, overlooks the dilation of a pooling, and shifts
    windows that are smaller than the stride. `values` are fitted in the place of those of `x`.
    """
    data = x if values is None else values
    fixed = x.shape is not None and all(isinstance(size, int) for size in x.dims[2:])
    if op.auto_pad == "explicit" or (fixed and not x.node.graph.resizable):
        return op, data
    windows = op.windows(kernel)
    dilated = isinstance(op, ops.Convolution | ops.Pool) and any(w.dilation > 1 for w in windows)
    if not dilated and all(w.extent >= w.stride for w in windows):
        return op, data
    sizes, zeros = spatial_sizes(e, x), [0] * len(windows)
    last = e.node("Mod", e.node("Sub", sizes, [1]), [w.stride for w in windows])
    # What the last window reaches beyond the input, or leaves unread if it is negative.
    total = e.node("Sub", [w.extent - 1 for w in windows], last)
    axes = list(range(2, 2 + len(windows)))
    if not dilated:
        return op, e.node("Slice", data, zeros, e.node("Add", sizes, total), axes)
    if e.opset < 12:
        total = e.node("Where", e.node("Greater", total, zeros), total, zeros)
    else:
        total = e.node("Max", total, zeros)
    half = e.node("Div", total, [2])
    pads = [half, e.node("Sub", total, half)][:: 1 if op.auto_pad == "same_upper" else -1]
    fill = None
    if isinstance(op, ops.MaxPool):
        fill = np.array(-np.inf if x.dtype.is_float else x.dtype.limits[0], x.dtype.numpy)
    if e.opset < 18:
        padded = e.node(
            "Pad", data, e.node("Concat", [0, 0], pads[0], [0, 0], pads[1], axis=0), fill
        )
    else:
        padded = e.node("Pad", data, e.node("Concat", *pads, axis=0), fill, axes)
    if isinstance(op, ops.Pool):
        op = op.replace(ceil_mode=False)  # It had no effect beside automatic pads.
    return op.replace(auto_pad="explicit", pads_begin=(), pads_end=()), padded
