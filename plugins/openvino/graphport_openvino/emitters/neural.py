"""Convolutions, poolings, products, normalizations and resizing."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import graphport_ops as ops
from graphport import Array, DType, OutPort, TensorType, emitter
from graphport_openvino.layer import Layer


def geometry(op: ops.Windowed, kernel: Sequence[int]) -> dict[str, Any]:
    windows = op.floor_windows() if isinstance(op, ops.Pool) else op.windows(kernel)
    data: dict[str, Any] = {
        "strides": [window.stride for window in windows],
        "dilations": [window.dilation for window in windows],
        "pads_begin": [window.begin for window in windows],
        "pads_end": [window.end for window in windows],
        "auto_pad": op.auto_pad,
    }
    if isinstance(op, ops.ConvolutionTranspose):
        data["output_padding"] = op.output_padding or [0] * len(kernel)
    return data


def convolution_type(op: ops.Grouped) -> str:
    return "ConvolutionBackpropData" if isinstance(op, ops.ConvolutionTranspose) else "Convolution"


@emitter(ops.Convolution, ops.ConvolutionTranspose)
def convolution(op: ops.Grouped, x: OutPort, weights: OutPort, *bias: OutPort) -> Layer | str:
    if weights.rank > 5:
        return "IR's convolutions have three spatial axes at most"
    if bias or op.groups > 1:
        return "IR's convolutions have neither a bias nor groups"
    return Layer(convolution_type(op), 1, geometry(op, ops.kernel_of(weights)))


@emitter(ops.MaxPool, ops.AvgPool)
def pool(op: ops.Pool, x: OutPort) -> Layer | str:
    # Rounding up is written as more padding, because the runtime's own can add a window.
    data = geometry(op, op.kernel) | {"kernel": op.kernel, "rounding_type": "floor"}
    dilated = any(dilation != 1 for dilation in op.dilations)
    if not dilated:
        del data["dilations"]
    if isinstance(op, ops.AvgPool):
        if op.ceil_mode and op.count_pads:
            return "AvgPool counts its pads but not its overhang"
        if dilated:
            return "a dilated AvgPool is of opset 16, which OpenVINO 2024.6 lacks"
        return Layer("AvgPool", 1, data | {"exclude-pad": not op.count_pads})
    if not dilated:
        return Layer("MaxPool", 1, data)
    indices = TensorType(DType.i64, op.infer(x).shape)
    data |= {"index_element_type": "i64", "axis": 0}
    return Layer("MaxPool", 8, data, unused_outputs=[indices])


@emitter(ops.MatMul)
def matmul(op: ops.MatMul, x: OutPort, y: OutPort) -> Layer:
    return Layer("MatMul", 1, op.attributes)


@emitter(ops.MVN)
def mvn(op: ops.MVN, x: OutPort) -> Layer:
    data = {"eps": op.epsilon, "normalize_variance": True, "eps_mode": "INSIDE_SQRT"}
    return Layer("MVN", 6, data, [x, np.array(op.axes, np.int64)])


@emitter(ops.LRN)
def lrn(op: ops.LRN, x: OutPort) -> Layer | str:
    if op.size % 2 == 0 or x.rank != 4:
        return "IR's LRN needs an odd size and rank 4"
    return Layer("LRN", 1, op.attributes, [x, np.array([1], np.int64)])


@emitter(ops.Interpolate)
def interpolate(op: ops.Interpolate, x: OutPort, target: OutPort) -> Layer | str:
    if op.mode != "nearest" and (op.antialias or op.exclude_outside):
        return "IR's Interpolate has neither ONNX's antialias nor its exclude_outside"
    if op.coordinates == "half_pixel_symmetric":
        return "IR's Interpolate has no half_pixel_symmetric coordinates"
    data = {
        "mode": "linear_onnx" if op.mode == "linear" else op.mode,
        "shape_calculation_mode": op.by,
        "coordinate_transformation_mode": op.coordinates,
        "nearest_mode": op.rounding,
        "antialias": False,
        "pads_begin": [0] * x.rank,
        "pads_end": [0] * x.rank,
        "cube_coeff": op.cube_coefficient,
    }
    axes = np.array([axis % x.rank for axis in op.axes], np.int64)
    other = _other_measure(op, x, target)
    sizes, scales = (target, other) if op.by == "sizes" else (other, target)
    return Layer("Interpolate", 4, data, [x, sizes, scales, axes])


def _other_measure(op: ops.Interpolate, x: OutPort, target: OutPort) -> Array:
    """The layer takes both sizes and scales, but reads only one. The other is true where known."""
    pairs = [(x.dims[axis], (op.infer(x, target).shape or ())[axis]) for axis in op.axes]
    if op.by == "scales":
        return np.array([new if isinstance(new, int) else 1 for _, new in pairs], np.int64)
    ratios = [n / o if isinstance(n, int) and isinstance(o, int) and o else 1 for o, n in pairs]
    return np.array(ratios, np.float32)
