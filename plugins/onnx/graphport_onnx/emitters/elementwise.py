"""Elementwise operators and activations."""

import math

import numpy as np

import graphport_ops as ops
from graphport import DType, Op, OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value

_SAME_NAME = (
    *(ops.Abs, ops.Sign, ops.Floor, ops.Round, ops.Sqrt, ops.Exp, ops.Log, ops.Erf, ops.IsNaN),
    *(ops.Sin, ops.Cos, ops.Tan, ops.Asin, ops.Acos, ops.Atan, ops.Identity),
    *(ops.Sinh, ops.Cosh, ops.Tanh, ops.Asinh, ops.Acosh, ops.Atanh),
    *(ops.Add, ops.Equal, ops.Less, ops.Greater, ops.Relu, ops.Sigmoid),
    *(ops.HardSwish, ops.Softplus, ops.Softsign, ops.Mish),
)
_RENAMED: dict[type[Op], str] = {
    ops.Negative: "Neg",
    ops.Ceiling: "Ceil",
    ops.LogicalNot: "Not",
    ops.Subtract: "Sub",
    ops.Multiply: "Mul",
    ops.Divide: "Div",
    ops.Power: "Pow",
    ops.LogicalAnd: "And",
    ops.LogicalOr: "Or",
    ops.LogicalXor: "Xor",
    ops.Select: "Where",
}


@emitter(*_SAME_NAME, *_RENAMED)
def plain(e: NodeWriter, op: Op, *inputs: OutPort) -> Value:
    return e.node(_RENAMED.get(type(op), op.type_name), *inputs)


@emitter(ops.Maximum, ops.Minimum)
def extreme(e: NodeWriter, op: Op, x: OutPort, y: OutPort) -> Value:
    greatest = isinstance(op, ops.Maximum)
    if e.opset < 12 and x.dtype.is_integer:
        return e.node("Where", e.node("Greater" if greatest else "Less", x, y), x, y)
    return e.node("Max" if greatest else "Min", x, y)


@emitter(ops.LessEqual, ops.GreaterEqual)
def or_equal(e: NodeWriter, op: Op, x: OutPort, y: OutPort) -> Value:
    strict = op.type_name.removesuffix("Equal")
    if e.opset < 12:
        return e.node("Or", e.node(strict, x, y), e.node("Equal", x, y))
    return e.node(f"{strict}OrEqual", x, y)


@emitter(ops.Softmax, ops.LogSoftmax)
def softmax(e: NodeWriter, op: ops.Softmax | ops.LogSoftmax, x: OutPort) -> Value:
    if e.opset >= 13 or x.shape is None or op.axis in (-1, x.rank - 1):
        return e.node(op.type_name, x, axis=op.axis)
    order = list(range(x.rank))
    order[op.axis], order[-1] = order[-1], order[op.axis]
    along_last = e.node(op.type_name, e.node("Transpose", x, perm=order), axis=-1)
    return e.node("Transpose", along_last, perm=order)


@emitter(ops.IsInf)
def is_inf(e: NodeWriter, op: ops.IsInf, x: OutPort) -> Value:
    return e.node("IsInf", x, **op.attributes)


@emitter(ops.Elu, ops.Selu, ops.HardSigmoid)
def with_float_attributes(e: NodeWriter, op: Op, x: OutPort) -> Value:
    return e.node(op.type_name, x, **{name: float(value) for name, value in op.attributes.items()})


@emitter(ops.Convert, ops.Widen)
def convert(e: NodeWriter, op: ops.Convert, x: OutPort) -> Value:
    return e.node("Cast", x, to=op.to)


@emitter(ops.Barrier)
def barrier(e: NodeWriter, op: Op, x: OutPort) -> Value:
    # One copy, of any type and rank. No rewrite of onnxruntime's looks through a GatherND.
    return e.node("GatherND", e.node("Unsqueeze", x, [0]), [0])


@emitter(ops.Mod)
def mod(e: NodeWriter, op: ops.Mod, x: OutPort, y: OutPort) -> Value:
    return e.node("Mod", x, y, fmod=1)


@emitter(ops.FloorMod)
def floor_mod(e: NodeWriter, op: ops.FloorMod, x: OutPort, y: OutPort) -> Value:
    if x.dtype.is_integer:
        return e.node("Mod", x, y)
    zero, rest = np.zeros((), x.dtype.numpy), e.node("Mod", x, y, fmod=1)
    opposite = e.node("Less", e.node("Mul", rest, e.node("Sign", y)), zero)
    return e.node("Where", opposite, e.node("Add", rest, y), rest)


@emitter(ops.LeakyRelu)
def leaky_relu(e: NodeWriter, op: ops.LeakyRelu, x: OutPort) -> Value:
    return e.node("LeakyRelu", x, alpha=float(op.slope))


@emitter(ops.PRelu)
def prelu(e: NodeWriter, op: ops.PRelu, x: OutPort, slope: OutPort) -> Value:
    return e.node("PRelu", x, slope)


@emitter(ops.Gelu)
def gelu(e: NodeWriter, op: ops.Gelu, x: OutPort) -> Value:
    return e.node("Gelu", x, approximate="tanh" if op.approximate else None)


@emitter(ops.Clamp)
def clamp(e: NodeWriter, op: ops.Clamp, x: OutPort) -> Value | str:
    if e.opset < 12 and x.dtype not in (DType.f16, DType.f32):
        return f"onnxruntime's Clip of {x.dtype} needs opset 12"
    # An omitted bound means the largest finite number, so floats get their infinities.
    bounds = (
        None if math.isinf(bound) and not x.dtype.is_float else np.array(bound, x.dtype.numpy)
        for bound in (op.min, op.max)
    )
    return e.node("Clip", x, *bounds)


@emitter(ops.RandomNormal, ops.RandomUniform)
def random(e: NodeWriter, op: ops.Random, shape: OutPort) -> Value:
    numbers = {k: float(v) for k, v in op.attributes.items() if k != "dtype" and v is not None}
    drawn = DType.f32 if op.dtype is DType.bf16 else op.dtype
    y = e.node(f"{op.type_name}Like", e.node("ConstantOfShape", shape), dtype=drawn, **numbers)
    return y if drawn is op.dtype else e.node("Cast", y, to=op.dtype)
