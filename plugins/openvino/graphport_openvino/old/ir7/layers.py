"""How each operator is written as one layer of IR 7."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import graphport_ops as ops
from graphport import Array, DType, Op, OutPort, Tensor
from graphport_openvino.emitters.detection import prior_box, prior_box_clustered
from graphport_openvino.layer import Layer
from graphport_openvino.old.detection import detections_2020
from graphport_openvino.old.ir7.priors import ImagePriors
from graphport_openvino.old.ir7.resizing import Resize
from graphport_openvino.old.ir7.shapes import Shape
from graphport_openvino.old.ir10 import opset1
from graphport_openvino.old.limits import REDUCTIONS
from graphport_openvino.old.op_table import OpTable
from graphport_openvino.old.operators import GatherFromStart, RuntimeCheck
from graphport_openvino.old.queries import (
    geometry,
    ints,
    is_per_channel,
    number,
    resizable,
    sizes,
    weights,
)
from graphport_openvino.old.slicing import bounds_of
from graphport_ops import DetectionOutput, PriorBox, PriorBoxClustered

LAYERS = OpTable[Layer | str]()


def layer(
    kind: str,
    data: Mapping[str, Any] | None = None,
    inputs: Sequence[OutPort | Tensor | Array] | None = None,
    **blobs: Tensor,
) -> Layer:
    return Layer(kind, 0, data or {}, inputs, blobs=blobs)


def power(x: OutPort, power: float = 1, scale: float = 1, shift: float = 0) -> Layer:
    return layer("Power", {"power": power, "scale": scale, "shift": shift}, [x])


_PLAIN: dict[type[Op], str] = {
    **{kind: kind.__name__ for kind in (ops.Sigmoid, ops.Log, ops.Abs, ops.Floor)},
    **{kind: kind.__name__ for kind in (ops.Sin, ops.Cos, ops.Atan, ops.Sign)},
    ops.Relu: "ReLU",
    ops.Tanh: "TanH",
    Shape: "Shape",
}
_ELTWISE: dict[type[Op], str] = {
    ops.Add: "sum",
    ops.Subtract: "sub",
    ops.Multiply: "mul",
    ops.Divide: "div",
    ops.Power: "pow",
    ops.Maximum: "max",
    ops.Minimum: "min",
}


@LAYERS.add(*_PLAIN)
def plain(op: Op, x: OutPort) -> Layer:
    return layer(_PLAIN[type(op)])


@LAYERS.add(ops.Sqrt)
def sqrt(op: Op, x: OutPort) -> Layer:
    return power(x, power=0.5)


@LAYERS.add(RuntimeCheck)
def tripwire(op: Op, signal: OutPort) -> Layer:
    reversal = opset1.tripwire(op, signal)
    return layer(reversal.type, reversal.data, reversal.inputs)


@LAYERS.add(ops.ShapeOf)
def shape_of(op: Op, x: OutPort) -> str:
    return "the pass 'shapeof-to-shape' has not run"


@LAYERS.add(ops.LeakyRelu)
def leaky_relu(op: ops.LeakyRelu, x: OutPort) -> Layer:
    return layer("ReLU", {"negative_slope": op.slope})


@LAYERS.add(ops.PRelu)
def prelu(op: Op, x: OutPort, slope: OutPort) -> Layer:
    return layer("PReLU", {"channel_shared": 0}, [x], weights=weights(slope))


@LAYERS.add(ops.Clamp)
def clamp(op: Op, x: OutPort) -> Layer:
    return layer("Clamp", op.attributes)


@LAYERS.add(ops.Elu)
def elu(op: Op, x: OutPort) -> Layer:
    return layer("elu", op.attributes)


@LAYERS.add(ops.Softmax)
def softmax(op: ops.Softmax, x: OutPort) -> Layer:
    return layer("SoftMax", {"axis": op.axis % x.rank})


@LAYERS.add(ops.Convert)
def convert(op: ops.Convert, x: OutPort) -> Layer:
    return layer("Convert", {"precision": "FP32" if op.to.is_float else "I32"})


@LAYERS.add(*_ELTWISE)
def eltwise(op: Op, x: OutPort, y: OutPort) -> Layer | str:
    if x.current_value is not None and y.current_value is not None:
        if isinstance(op, ops.Divide) and (x.dtype is not DType.f32 or x.dims != y.dims):
            return "it divides sizes only as floats of one shape"
    if x.current_value is None:
        if (value := number(y)) is not None and np.isfinite(value):
            match op:
                case ops.Add():
                    return power(x, shift=value)
                case ops.Subtract():
                    return power(x, shift=-value)
                case ops.Multiply():
                    return power(x, scale=value)
                case ops.Power():
                    return power(x, power=value)
        if x.rank in (2, 4) and is_per_channel(y, x) and isinstance(op, ops.Add | ops.Multiply):
            given, scales = weights(y), isinstance(op, ops.Multiply)
            neutral = Tensor.of(np.full(given.size, not scales, np.float32))
            factors, shifts = (given, neutral) if scales else (neutral, given)
            return layer("ScaleShift", {}, [x], weights=factors, biases=shifts)
    return layer("Eltwise", {"operation": _ELTWISE[type(op)]})


def _windowed(
    kind: str, op: ops.Windowed, x: OutPort, data: dict[str, Any], **blobs: Tensor
) -> Layer | str:
    data = geometry(op, x, data["kernel"]) | data
    if op.auto_pad == "same_lower":  # In a reshape, it would round the sizes down.
        if resizable(x) and max(data["strides"]) > 1:
            return "it loses same_lower pads with a stride in a reshape"
        del data["auto_pad"]
    return layer(kind, data, [x], **blobs)


@LAYERS.add(ops.Convolution, ops.ConvolutionTranspose)
def convolution(op: ops.Grouped, x: OutPort, filters: OutPort, *bias: OutPort) -> Layer | str:
    kernel, forward = ops.kernel_of(filters), isinstance(op, ops.Convolution)
    channels = sizes(filters)[0] if forward else sizes(filters)[1] * op.groups
    data = {"kernel": kernel, "output": channels, "group": op.groups}
    kind = "Convolution" if forward else "Deconvolution"
    return _windowed(kind, op, x, data, weights=weights(filters), **_biases(*bias))


def _biases(*bias: OutPort) -> dict[str, Tensor]:
    return {"biases": weights(bias[0])} if bias else {}


@LAYERS.add(ops.MaxPool, ops.AvgPool)
def pool(op: ops.Pool, x: OutPort) -> Layer | str:
    method = "avg" if isinstance(op, ops.AvgPool) else "max"
    return _windowed("Pooling", op, x, {"kernel": list(op.kernel), "pool-method": method})


@LAYERS.add(ops.MatMul)
def matmul(op: ops.MatMul, x: OutPort, y: OutPort, *bias: OutPort) -> Layer:
    if not op.transpose_b:
        return layer("Gemm", {"transpose_a": False, "transpose_b": False})
    data = {"out-size": y.dims[0]}
    return layer("FullyConnected", data, [x], weights=weights(y), **_biases(*bias))


@LAYERS.add(ops.Gemm)
def gemm(op: ops.Gemm, x: OutPort, y: OutPort, *bias: OutPort) -> Layer | str:
    dense = op == ops.Gemm(transpose_b=True) and y.constant
    if not dense or not all(port.constant and port.dims == y.dims[:1] for port in bias):
        return "it is not a fully connected layer"
    return matmul(ops.MatMul(transpose_b=True), x, y, *bias)


@LAYERS.add(ops.LRN)
def lrn(op: ops.LRN, x: OutPort) -> Layer | str:
    if op.bias % 1:
        return "its bias must be a whole number"
    data = {"alpha": op.alpha, "beta": op.beta, "k": int(op.bias), "local-size": op.size}
    return layer("Norm", data | {"region": "across"})


@LAYERS.add(*REDUCTIONS)
def reduce(op: ops.Reduce, x: OutPort, axes: OutPort) -> Layer:
    listed = np.array(sorted(axis % x.rank for axis in ints(axes)))
    return layer(op.type_name, {"keep_dims": op.keep_dims}, [x, listed])


@LAYERS.add(Resize)
def resize(op: Resize, x: OutPort, target: OutPort, *shape: OutPort) -> Layer:
    return layer(op.layer_type, dict(op.data), [x, *shape])


@LAYERS.add(DetectionOutput)
def detections(op: DetectionOutput, *inputs: OutPort) -> Layer | str:
    return _restated(detections_2020(op, *inputs))


@LAYERS.add(ImagePriors)
def priors(op: ImagePriors, features: OutPort, image: OutPort) -> Layer | str:
    if isinstance(op.source, PriorBox):
        return _restated(prior_box(op.source, features, image))
    assert isinstance(op.source, PriorBoxClustered)
    clustered = prior_box_clustered(op.source, features, image)
    return layer(clustered.type, {**clustered.data, "flip": False})


def _restated(described: Layer | str) -> Layer | str:
    return described if isinstance(described, str) else layer(described.type, described.data)


@LAYERS.add(ops.Reshape)
def reshape(op: ops.Reshape, x: OutPort, shape: OutPort) -> Layer:
    return layer("Reshape", {"dim": ints(shape)}, [x]) if shape.constant else layer("Reshape")


@LAYERS.add(ops.Squeeze, ops.Unsqueeze)
def squeeze(op: ops.Squeeze | ops.Unsqueeze, x: OutPort, axes: OutPort) -> Layer:
    result = op.infer(x, axes)
    rank = max(x.rank, x.rank + len(ints(axes)) * isinstance(op, ops.Unsqueeze))
    if not resizable(x) or x.rank == 0 or result.shape == ():
        return layer("Reshape", {"dim": result.shape or [1]}, [x])
    return layer(op.type_name, {}, [x, np.array(sorted(axis % rank for axis in ints(axes)))])


@LAYERS.add(ops.Transpose)
def transpose(op: ops.Transpose, x: OutPort) -> Layer:
    return layer("Permute", op.attributes)


@LAYERS.add(ops.Concat)
def concat(op: ops.Concat, *parts: OutPort) -> Layer:
    return layer("Concat", {"axis": op.axis % parts[0].rank})


@LAYERS.add(ops.Slice)
def slice_(op: Op, x: OutPort, *given: OutPort) -> Layer:
    limits, open_ends = bounds_of(x, *given)
    starts, stops, steps = limits
    if x.rank == 4 and (steps == 1).all() and (starts >= 0).all():
        # Crop follows a reshape if it takes a margin off both ends.
        margins = [0 if is_open else -stop for stop, is_open in zip(stops, open_ends, strict=True)]
        if min(margins) >= 0:
            data = {"axis": [0, 1, 2, 3], "crop_begin": starts.tolist(), "crop_end": margins}
            return layer("Crop", data, [x])
    # Here a mask of 1 means that the bound is used.
    masks = {"begin_mask": [1] * x.rank, "end_mask": [1 - is_open for is_open in open_ends]}
    return layer("StridedSlice", masks, [x, *limits])


@LAYERS.add(ops.Tile)
def tile(op: Op, x: OutPort, repeats: OutPort) -> Layer:
    ((axis, count),) = (pair for pair in enumerate(ints(repeats)) if pair[1] != 1)
    return layer("Tile", {"axis": axis, "tiles": count}, [x])


@LAYERS.add(ops.Pad)
def pad(op: ops.Pad, x: OutPort, begin: OutPort, end: OutPort, *value: OutPort) -> Layer:
    data = {"pad_mode": op.mode, "pads_begin": ints(begin), "pads_end": ints(end)}
    return layer("Pad", data | {"pad_value": number(value[0]) if value else 0}, [x])


@LAYERS.add(ops.Gather, GatherFromStart)
def gather(op: ops.Gather, x: OutPort, indices: OutPort) -> Layer:
    return layer("Gather", {"axis": op.axis % x.rank})
