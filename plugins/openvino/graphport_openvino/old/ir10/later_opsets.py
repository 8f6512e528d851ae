"""The further layers of IR 10 that 2021.4 computes rightly."""

import numpy as np

import graphport_ops as ops
from graphport import Op, OutPort
from graphport_openvino.emitters import detection
from graphport_openvino.layer import Layer
from graphport_openvino.old.ir10 import opset1
from graphport_openvino.old.limits import BINARY
from graphport_openvino.old.op_table import OpTable
from graphport_openvino.old.operators import RuntimeCheck
from graphport_openvino.old.resizing import axes_of, changes, has_ties
from graphport_ops import DetectionOutput, PriorBox, PriorBoxClustered

LAYERS = OpTable[Layer | str]()

_COMPARISONS = (ops.Equal, ops.NotEqual, ops.Less, ops.LessEqual, ops.Greater, ops.GreaterEqual)
_LOGIC = (ops.LogicalAnd, ops.LogicalOr, ops.LogicalNot, ops.Select)
TYPED = (*_COMPARISONS, *_LOGIC, ops.IsNaN, ops.Barrier, ops.Transpose, ops.Concat, ops.Slice)

_UNARY: dict[type[Op], Layer] = {
    ops.Exp: Layer("Exp", 1),
    ops.Sqrt: Layer("Sqrt", 1),
    ops.Erf: Layer("Erf", 1),
    ops.Swish: Layer("Swish", 4),
    ops.HardSwish: Layer("HSwish", 4),
    ops.Mish: Layer("Mish", 4),
    ops.Round: Layer("Round", 5, {"mode": "half_to_even"}),
}


@LAYERS.add(*_UNARY)
def unary(op: Op, x: OutPort) -> Layer:
    return _UNARY[type(op)]


@LAYERS.add(*_COMPARISONS, *_LOGIC)
def logic(op: Op, *inputs: OutPort) -> Layer:
    if isinstance(op, ops.Greater | ops.GreaterEqual):  # With AVX-512, these hold for a NaN.
        return Layer(op.type_name.replace("Greater", "Less"), 1, inputs=inputs[::-1])
    return Layer(op.type_name, 1)


@LAYERS.add(ops.IsNaN)
def is_nan(op: Op, x: OutPort) -> Layer:
    return Layer("NotEqual", 1, inputs=[x, x])


@LAYERS.add(ops.Barrier)
def barrier(op: Op, x: OutPort) -> Layer:
    if x.dtype.is_float:
        return opset1.barrier(op, x)
    return Layer("Select", 1, inputs=[np.array(True), x, x])


@LAYERS.add(RuntimeCheck)
def tripwire(op: Op, signal: OutPort) -> Layer:
    """Its error names the layer, unlike that of opset 1's ReverseSequence."""
    zero = np.zeros((1, 1), np.float32)
    return Layer("ScatterUpdate", 3, inputs=[zero, signal, zero, np.zeros(1, np.int64)])


LAYERS.add(*BINARY, ops.Clamp)(opset1.as_it_is)
LAYERS.add(ops.Pad)(opset1.pad)
LAYERS.add(ops.ReduceMax)(opset1.reduce)
LAYERS.add(DetectionOutput)(detection.detection_output)
LAYERS.add(PriorBox)(detection.prior_box)
LAYERS.add(PriorBoxClustered)(detection.prior_box_clustered)


@LAYERS.add(ops.Gelu)
def gelu(op: ops.Gelu, x: OutPort) -> Layer:
    return Layer("Gelu", 7, {"approximation_mode": "TANH" if op.approximate else "ERF"})


@LAYERS.add(ops.DepthToSpace, ops.SpaceToDepth)
def blocks(op: Op, x: OutPort) -> Layer:
    return Layer(op.type_name, 1, op.attributes)


@LAYERS.add(ops.MVN)
def mvn(op: ops.MVN, x: OutPort) -> Layer | str:
    axes = sorted(axis % x.rank for axis in op.axes)
    if x.rank < 2 or axes != list(range(axes[0], x.rank)) or axes[0] not in (1, 2):
        return "it normalizes each item or each channel"
    data = {"eps": op.epsilon, "normalize_variance": True, "eps_mode": "INSIDE_SQRT"}
    return Layer("MVN", 6, data, [x, np.array(axes, np.int64)])


@LAYERS.add(ops.CumSum)
def cumulative_sum(op: ops.CumSum, x: OutPort, axis: OutPort) -> Layer | str:
    if (listed := axis.ints()) is None:
        return "its axis must be constant"
    return Layer("CumSum", 3, op.attributes, [x, np.array(listed[0] % x.rank, np.int64)])


@LAYERS.add(ops.Interpolate)
def interpolate(op: ops.Interpolate, x: OutPort, target: OutPort) -> Layer | str:
    axes = axes_of(op, x, target) or []
    if x.rank not in (4, 5) or [axis.index for axis in axes] != list(range(2, x.rank)):
        return "it resizes the spatial axes of [N,C,...]"
    if op.mode != "nearest" and (op.antialias or op.exclude_outside):
        return "it has neither ONNX's antialias nor its exclude_outside"
    if op.coordinates == "half_pixel_symmetric":
        return "it has no half_pixel_symmetric coordinates"
    if any(axis.old == axis.new > 1 and changes(op, axis) for axis in axes):
        return "it does not resample an axis whose size stays"
    if any(has_ties(op, axis) for axis in axes):
        return "rounding errors would choose between two pixels"
    if op.mode == "cubic" and x.rank != 4:
        return "it is cubic only on two axes"
    data = {
        "mode": "linear_onnx" if op.mode == "linear" else op.mode,
        "shape_calculation_mode": op.by,
        "coordinate_transformation_mode": op.coordinates,
        "nearest_mode": op.rounding,
        "antialias": False,
        "cube_coeff": op.cube_coefficient,
        "pads_begin": [0] * x.rank,
        "pads_end": [0] * x.rank,
    }
    new = np.array([axis.new for axis in axes], np.int64)
    ratios = np.array([axis.new / axis.old for axis in axes], np.float32)
    measures = (target, ratios) if op.by == "sizes" else (new, target)
    return Layer("Interpolate", 4, data, [x, *measures, np.arange(2, x.rank)])
