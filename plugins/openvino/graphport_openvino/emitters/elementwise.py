"""Elementwise operators and activations."""

import math

import numpy as np

import graphport_ops as ops
from graphport import DType, Op, OutPort, emitter
from graphport_openvino.layer import Layer

_SAME_NAME = (
    *(ops.Abs, ops.Negative, ops.Sign, ops.Floor, ops.Ceiling, ops.Sqrt, ops.Exp, ops.Log, ops.Erf),
    *(ops.Sin, ops.Cos, ops.Tan, ops.Asin, ops.Acos, ops.Atan, ops.Sinh, ops.Cosh, ops.Tanh),
    *(ops.Sigmoid, ops.LogicalNot),
)
_UNARY: dict[type[Op], Layer] = {
    **{kind: Layer(kind.__name__, 1) for kind in _SAME_NAME},
    **{
        kind: Layer(kind.__name__, 4)
        for kind in (ops.Asinh, ops.Acosh, ops.Atanh, ops.Mish, ops.Swish)
    },
    ops.Relu: Layer("ReLU", 1),
    ops.HardSwish: Layer("HSwish", 4),
    ops.Softplus: Layer("SoftPlus", 4),
    ops.Round: Layer("Round", 5, {"mode": "half_to_even"}),
    ops.Softsign: Layer("SoftSign", 9),
    ops.IsNaN: Layer("IsNaN", 10),
}
_BROADCASTING = (
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Power, ops.Mod, ops.FloorMod),
    *(ops.Maximum, ops.Minimum, ops.Equal, ops.NotEqual, ops.Less, ops.LessEqual),
    *(ops.Greater, ops.GreaterEqual, ops.LogicalAnd, ops.LogicalOr, ops.Select),
)
_NUMPY = {"auto_broadcast": "numpy"}


@emitter(*_UNARY)
def unary(op: Op, x: OutPort) -> Layer:
    return _UNARY[type(op)]


@emitter(*_BROADCASTING)
def broadcasting(op: Op, *inputs: OutPort) -> Layer:
    return Layer(op.type_name, 1, _NUMPY)


@emitter(ops.LogicalXor)
def logical_xor(op: Op, *inputs: OutPort) -> Layer:
    return Layer("LogicalXor", 2, _NUMPY)


@emitter(ops.Divide)
def divide(op: Op, *inputs: OutPort) -> Layer:
    return Layer("Divide", 1, {**_NUMPY, "m_pythondiv": False})


@emitter(ops.Identity)
def identity(op: Op, x: OutPort) -> Layer:
    return Layer("Convert", 1, {"destination_type": x.dtype})


@emitter(ops.Barrier)
def barrier(op: Op, x: OutPort) -> Layer:
    """The runtime does not see that these give their input, but can fold them."""
    return Layer("LogicalOr" if x.dtype is DType.boolean else "Maximum", 1, _NUMPY, [x, x])


@emitter(ops.Convert, ops.Widen)
def convert(op: ops.Convert, x: OutPort) -> Layer:
    if op.to is DType.boolean and x.dtype is not DType.boolean:
        # The CPU plugin holds booleans as bytes, and a plain conversion would not give 0 or 1.
        return Layer("NotEqual", 1, _NUMPY, [x, np.zeros((), x.dtype.numpy)])
    return Layer("Convert", 1, {"destination_type": op.to})


@emitter(ops.IsInf)
def is_inf(op: ops.IsInf, x: OutPort) -> Layer:
    return Layer("IsInf", 10, op.attributes)


@emitter(ops.PRelu)
def prelu(op: ops.PRelu, x: OutPort, slope: OutPort) -> Layer | str:
    if slope.rank == 1 and slope.type.size != 1 and x.rank > 2:
        return "IR's PRelu would apply a vector of slopes to the channels"
    return Layer("PReLU", 1)


@emitter(ops.LeakyRelu)
def leaky_relu(op: ops.LeakyRelu, x: OutPort) -> Layer | str:
    if x.shape == ():
        return "IR's PRelu takes no scalar"
    return Layer("PReLU", 1, inputs=[x, np.array([op.slope], x.dtype.numpy)])


@emitter(ops.Clamp)
def clamp(op: ops.Clamp, x: OutPort) -> Layer | str:
    if not (x.dtype.is_float and -math.inf < op.min <= op.max < math.inf):
        return "IR's Clamp needs floats and finite, ordered bounds"
    return Layer("Clamp", 1, op.attributes)


@emitter(ops.Elu)
def elu(op: ops.Elu, x: OutPort) -> Layer:
    return Layer("Elu", 1, op.attributes)


@emitter(ops.HardSigmoid)
def hard_sigmoid(op: ops.HardSigmoid, x: OutPort) -> Layer:
    factors = (np.array(value, x.dtype.numpy) for value in (op.alpha, op.beta))
    return Layer("HardSigmoid", 1, inputs=[x, *factors])


@emitter(ops.Gelu)
def gelu(op: ops.Gelu, x: OutPort) -> Layer:
    return Layer("Gelu", 7, {"approximation_mode": "TANH" if op.approximate else "ERF"})


@emitter(ops.Softmax)
def softmax(op: ops.Softmax, x: OutPort) -> Layer:
    return Layer("SoftMax", 1, {"axis": op.axis % x.rank})


@emitter(ops.LogSoftmax)
def log_softmax(op: ops.LogSoftmax, x: OutPort) -> Layer:
    return Layer("LogSoftmax", 5, op.attributes)


@emitter(ops.RandomUniform)
def random_uniform(op: ops.RandomUniform, shape: OutPort) -> Layer:
    # With both seeds 0, the runtime seeds itself.
    seed = 0 if op.seed is None else int(np.float32(op.seed).view(np.uint32)) + 1
    data = {"output_type": op.dtype, "global_seed": seed, "op_seed": 0}
    bounds = (np.array(bound, op.dtype.numpy) for bound in (op.low, op.high))
    return Layer("RandomUniform", 8, data, [shape, *bounds])
