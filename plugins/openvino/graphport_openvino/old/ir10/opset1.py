"""The layers of IR 10 that 2020.1, 2020.2 and 2021.4 all compute rightly."""

import numpy as np

import graphport_ops as ops
from graphport import DType, Op, OutPort
from graphport_openvino.emitters.neural import convolution_type
from graphport_openvino.layer import Layer
from graphport_openvino.old.detection import detections_2020
from graphport_openvino.old.limits import BINARY, REDUCTIONS
from graphport_openvino.old.op_table import OpTable
from graphport_openvino.old.operators import GatherFromStart, RuntimeCheck
from graphport_openvino.old.queries import (
    enlarged,
    geometry,
    ints,
    number,
    resizable,
    sizes,
    weights,
)
from graphport_openvino.old.resizing import axes_of, kernel_of
from graphport_openvino.old.slicing import bounds_of
from graphport_ops import DetectionOutput

LAYERS = OpTable[Layer | str]()


def keeps_digits(value: float) -> bool:
    """The readers of 2020 hand a layer's numbers on as text, with 15 decimals."""
    return bool(np.float32(round(value, 15)) == np.float32(value))


@LAYERS.add(ops.Sigmoid, ops.Tanh, ops.Log, ops.Abs, ops.Floor)
@LAYERS.add(ops.Sin, ops.Cos, ops.Atan, ops.Sign)
@LAYERS.add(ops.ShapeOf, ops.Elu, ops.MatMul)
def as_it_is(op: Op, *inputs: OutPort) -> Layer:
    return Layer(op.type_name, 1, op.attributes)


@LAYERS.add(*BINARY)
def binary(op: Op, x: OutPort, y: OutPort) -> Layer | str:
    if x.rank == y.rank == 0 and (x.current_value is None or y.current_value is None):
        return "it gives no scalar"
    return "a constant must not enlarge its data" if enlarged(x, y) else as_it_is(op)


@LAYERS.add(ops.Clamp)
def clamp(op: ops.Clamp, x: OutPort) -> Layer | str:
    if not (keeps_digits(op.min) and keeps_digits(op.max)):
        return "it keeps 15 decimals of its bounds"
    return as_it_is(op)


@LAYERS.add(ops.Sqrt)
def sqrt(op: Op, x: OutPort) -> Layer:
    return Layer("Power", 1, inputs=[x, np.array(0.5, np.float32)])


@LAYERS.add(ops.Barrier)
def barrier(op: Op, x: OutPort) -> Layer:
    return Layer("Maximum", 1, inputs=[x, x])


@LAYERS.add(RuntimeCheck)
def tripwire(op: Op, signal: OutPort) -> Layer:
    data = {"batch_axis": 0, "seq_axis": 1}
    return Layer("ReverseSequence", 1, data, [np.zeros((1, 1), np.float32), signal])


@LAYERS.add(ops.Relu)
def relu(op: Op, x: OutPort) -> Layer:
    return Layer("ReLU", 1)


@LAYERS.add(ops.LeakyRelu)
def leaky_relu(op: ops.LeakyRelu, x: OutPort) -> Layer:
    return Layer("PReLU", 1, inputs=[x, np.array([op.slope], np.float32)])


@LAYERS.add(ops.PRelu)
def prelu(op: Op, x: OutPort, slope: OutPort) -> Layer:
    return Layer("PReLU", 1, inputs=[x, weights(slope).reshaped([sizes(x)[1]])])


@LAYERS.add(ops.Softmax)
def softmax(op: ops.Softmax, x: OutPort) -> Layer:
    return Layer("SoftMax", 1, {"axis": op.axis % x.rank})


@LAYERS.add(ops.Convert)
def convert(op: ops.Convert, x: OutPort) -> Layer | str:
    if op.to is DType.boolean:
        return "it would not give 0 or 1"
    return Layer("Convert", 1, {"destination_type": op.to})


@LAYERS.add(ops.Convolution, ops.ConvolutionTranspose)
def convolution(op: ops.Grouped, x: OutPort, filters: OutPort, *bias: OutPort) -> Layer | str:
    if bias:
        return "it takes no bias"
    data, kind = geometry(op, x, ops.kernel_of(filters)), convolution_type(op)
    if op.groups == 1:
        return Layer(kind, 1, data)
    first, *rest = sizes(filters)
    grouped = weights(filters).reshaped([op.groups, first // op.groups, *rest])
    return Layer(f"Group{kind}", 1, data, [x, grouped])


@LAYERS.add(ops.MaxPool, ops.AvgPool)
def pool(op: ops.Pool, x: OutPort) -> Layer:
    return Layer(op.type_name, 1, geometry(op, x, list(op.kernel)))


@LAYERS.add(ops.LRN)
def lrn(op: ops.LRN, x: OutPort) -> Layer | str:
    if op.bias % 1:
        return "its bias must be a whole number"
    return Layer("LRN", 1, op.attributes | {"bias": int(op.bias)}, [x, np.array([1], np.int64)])


@LAYERS.add(*REDUCTIONS)
def reduce(op: ops.Reduce, x: OutPort, axes: OutPort) -> Layer:
    listed = np.array(sorted(axis % x.rank for axis in ints(axes)), np.int64)
    return Layer(op.type_name, 1, op.attributes, [x, listed])


@LAYERS.add(ops.Interpolate)
def interpolate(op: ops.Interpolate, x: OutPort, target: OutPort) -> Layer | str:
    axes = axes_of(op, x, target) or []
    if x.rank != 4 or [axis.index for axis in axes] != [2, 3]:
        return "it resizes the height and width of [N,C,H,W]"
    kernel = kernel_of(op, axes)
    enlarges = all(axis.new % axis.old == 0 for axis in axes)
    if kernel not in ("align_corners", "asymmetric") and not (kernel == "nearest" and enlarges):
        return "it samples at other places"
    data = {"axes": [2, 3], "mode": op.mode, "align_corners": kernel == "align_corners"}
    data |= {"antialias": False, "pads_begin": [0], "pads_end": [0]}
    if not resizable(x):
        return Layer("Interpolate", 1, data, [x, np.array([axis.new for axis in axes], np.int64)])
    return Layer("Interpolate", 1, data) if op.by == "sizes" else "it takes sizes, not scales"


LAYERS.add(DetectionOutput)(detections_2020)


@LAYERS.add(ops.Reshape)
def reshape(op: ops.Reshape, x: OutPort, shape: OutPort) -> Layer:
    return Layer("Reshape", 1, op.attributes)


@LAYERS.add(ops.Squeeze, ops.Unsqueeze)
def squeeze(op: Op, x: OutPort, axes: OutPort) -> Layer:
    rank = x.rank + len(ints(axes)) * isinstance(op, ops.Unsqueeze)
    listed = np.array(sorted(axis % rank for axis in ints(axes)), np.int64)
    return Layer(op.type_name, 1, inputs=[x, listed])


@LAYERS.add(ops.Transpose)
def transpose(op: ops.Transpose, x: OutPort) -> Layer:
    return Layer("Transpose", 1, inputs=[x, np.array(op.order, np.int64)])


@LAYERS.add(ops.Concat)
def concat(op: ops.Concat, *parts: OutPort) -> Layer:
    return Layer("Concat", 1, {"axis": op.axis % parts[0].rank})


@LAYERS.add(ops.Slice)
def slice_(op: Op, x: OutPort, *given: OutPort) -> Layer:
    limits, open_ends = bounds_of(x, *given)
    unused = ("begin_mask", "new_axis_mask", "shrink_axis_mask", "ellipsis_mask")
    masks = dict.fromkeys(unused, [0] * x.rank) | {"end_mask": open_ends}
    return Layer("StridedSlice", 1, masks, [x, *limits])


@LAYERS.add(ops.Tile)
def tile(op: Op, x: OutPort, repeats: OutPort) -> Layer:
    return Layer("Tile", 1, inputs=[x, np.array(ints(repeats), np.int64)])


@LAYERS.add(ops.Pad)
def finite_pad(op: ops.Pad, *inputs: OutPort) -> Layer | str:
    finite = all(np.isfinite(weights(value).array()) for value in inputs[3:])
    return pad(op, *inputs) if finite else "its value must be finite"


def pad(op: ops.Pad, x: OutPort, begin: OutPort, end: OutPort, *value: OutPort) -> Layer:
    inputs = [np.array(ints(port), np.int64) for port in (begin, end)]
    if op.mode == "constant":
        inputs.append(np.array(number(value[0]) if value else 0, np.float32))
    return Layer("Pad", 1, {"pad_mode": op.mode}, [x, *inputs])


@LAYERS.add(ops.Gather, GatherFromStart)
def gather(op: ops.Gather, x: OutPort, indices: OutPort) -> Layer:
    return Layer("Gather", 1, inputs=[x, indices, np.array(op.axis % x.rank, np.int64)])
