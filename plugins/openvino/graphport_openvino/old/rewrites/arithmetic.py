"""Elementwise operators, products and reductions."""

import math

import graphport_ops as ops
from graphport import Builder, DType, Op, OutPort
from graphport_openvino.old.limits import BINARY, REDUCTIONS
from graphport_openvino.old.queries import enlarged, is_per_channel, number, resizable, sizes
from graphport_openvino.old.rewrites import REWRITES
from graphport_openvino.old.rewrites.sizes import product_of_sizes, quotient_of_sizes
from graphport_ops import build
from graphport_ops.terms import Term

_COMPARISONS = (ops.Equal, ops.NotEqual, ops.Less, ops.LessEqual, ops.Greater, ops.GreaterEqual)
_ON_BYTES = (ops.Add, ops.Subtract, ops.Multiply, ops.Maximum, ops.Minimum)
"""f32 holds their results exactly."""


def with_rank(b: Builder, x: OutPort, rank: int) -> OutPort:
    return build.unsqueeze(b, x, range(rank - x.rank))


@REWRITES.add(*BINARY, *_COMPARISONS, ops.LogicalAnd, ops.LogicalOr, ops.Select)
def broadcasting(b: Builder, op: Op, *inputs: OutPort) -> OutPort | None:
    if isinstance(op, ops.Divide) and all(port.current_value is not None for port in inputs):
        return quotient_of_sizes(b, *inputs)
    if isinstance(op, _ON_BYTES) and inputs[0].dtype is DType.u8:
        floats = (build.cast(b, port, DType.f32) for port in inputs)
        return Term(b, b.add(op, *floats)).to(DType.i32).to(DType.u8).port
    if op.commutative and inputs[0].constant and not inputs[1].constant:
        return b.add(op, *inputs[::-1])
    rank = max(port.rank for port in inputs)
    if any(port.rank != rank for port in inputs):
        return b.add(op, *(with_rank(b, port, rank) for port in inputs))
    if not isinstance(op, BINARY) or inputs[0].dtype is not DType.f32:
        return None
    if rank == 0 and any(port.current_value is None for port in inputs):
        return build.squeeze(b, b.add(op, *(with_rank(b, port, 1) for port in inputs)), [0])
    if data := enlarged(*inputs):
        pairs = zip(sizes(data), *map(sizes, inputs), strict=True)
        tiled = b.add(ops.Tile(), data, [max(both) // size for size, *both in pairs])
        return b.add(op, *(tiled if port is data else port for port in inputs))
    return None


@REWRITES.add(ops.Clamp)
def clamp(b: Builder, op: ops.Clamp, x: OutPort) -> OutPort | None:
    """2021.4 would join the decomposition of crossed bounds into a Clamp again, and refuse that."""
    return b.add(op.replace(min=op.max), x) if op.min > op.max else None


@REWRITES.add(ops.Identity)
def identity(b: Builder, op: Op, x: OutPort) -> OutPort:
    return x


@REWRITES.add(ops.Exp)
def exp(b: Builder, op: Op, x: OutPort) -> OutPort:
    """The layer of 2020.1 gives nothing below 2e-7, and no infinity."""
    return b.add(ops.Power(), math.e, x)


@REWRITES.add(ops.Softplus)
def softplus(b: Builder, op: Op, x: OutPort) -> OutPort:
    """1 + small loses digits, so its logarithm is held between two partial sums of its series."""
    value = Term(b, x)
    small = (-abs(value)).apply(ops.Exp())
    square = small * small
    below = small - square * 0.5
    logarithm = (small + 1).apply(ops.Log()).at_least(below).at_most(below + square * small / 3)
    return (value.apply(ops.Relu()) + logarithm).port


@REWRITES.add(ops.IsInf)
def is_inf(b: Builder, op: ops.IsInf, x: OutPort) -> OutPort:
    value = Term(b, x)
    above = value > (DType.f32.largest if op.detect_positive else math.inf)
    return (above | (value < -(DType.f32.largest if op.detect_negative else math.inf))).port


@REWRITES.add(ops.Convert)
def convert(b: Builder, op: ops.Convert, x: OutPort) -> OutPort | None:
    return b.add(ops.NotEqual(), x, 0) if op.to is DType.boolean else None


@REWRITES.add(ops.Erf)
def erf(b: Builder, op: Op, x: OutPort) -> OutPort:
    """Abramowitz and Stegun's 7.1.26, good to 1.5e-7. The layer of 2020 is far coarser."""
    value = Term(b, x)
    t = (abs(value) * 0.3275911 + 1).apply(ops.Power(), -1)
    series = t * 1.061405429
    for coefficient in (-1.453152027, 1.421413741, -0.284496736, 0.254829592):
        series = (series + coefficient) * t
    tail = series * (-value.apply(ops.Power(), 2)).apply(ops.Exp())
    return ((-tail + 1) * value.apply(ops.Sign())).port


@REWRITES.add(ops.Negative)
def negative(b: Builder, op: Op, x: OutPort) -> OutPort:
    return b.add(ops.Multiply(), x, -1)


@REWRITES.add(ops.Ceiling)
def ceiling(b: Builder, op: Op, x: OutPort) -> OutPort:
    return b.add(ops.Negative(), b.add(ops.Floor(), b.add(ops.Negative(), x)))


@REWRITES.add(ops.PRelu)
def prelu(b: Builder, op: Op, x: OutPort, slope: OutPort) -> OutPort:
    if (single := number(slope)) is not None and slope.rank <= x.rank:
        return b.add(ops.LeakyRelu(slope=single), x)
    if x.rank == 3 and is_per_channel(slope, x):
        rows = [build.unsqueeze(b, with_rank(b, port, 3), [2]) for port in (x, slope)]
        return build.squeeze(b, b.add(op, *rows), [2])
    return _two_slopes(b, x, slope)


@REWRITES.add(ops.LeakyRelu)
def leaky_relu(b: Builder, op: ops.LeakyRelu, x: OutPort) -> OutPort:
    return _two_slopes(b, x, b.constant(op.slope, x.dtype))


def _two_slopes(b: Builder, x: OutPort, slope: OutPort) -> OutPort:
    below = b.add(ops.Multiply(), b.add(ops.Minimum(), x, 0), slope)
    return b.add(ops.Add(), b.add(ops.Relu(), x), below)


@REWRITES.add(ops.MatMul)
def matmul(b: Builder, op: ops.MatMul, x: OutPort, y: OutPort) -> OutPort | None:
    if x.dtype is not DType.f32:
        return None
    if x.rank == 1:
        product = b.add(op.replace(transpose_a=False), build.unsqueeze(b, x, [0]), y)
        return build.squeeze(b, product, [max(product.rank - 2, 0)])
    if y.rank == 1:
        product = b.add(op.replace(transpose_b=False), x, build.unsqueeze(b, y, [1]))
        return build.squeeze(b, product, [-1])
    if y.constant and y.rank == 2 and not op.transpose_a:
        return _dense(b, op, x, y)
    if op.transpose_a or op.transpose_b:
        return None
    rank = max(x.rank, y.rank)
    if x.rank != y.rank:
        return b.add(op, with_rank(b, x, rank), with_rank(b, y, rank))
    if x.dims[:-2] != y.dims[:-2]:
        if resizable(x):
            return None
        batch = [*map(max, sizes(x)[:-2], sizes(y)[:-2]), 1, 1]
        x, y = (b.add(ops.Broadcast(), port, batch) for port in (x, y))
    elif rank == 3 and y.constant and y.dims[1] == 1:
        return b.add(ops.Multiply(), x, y)
    elif rank == 3 and y.constant and y.dims[2] == 1:
        products = b.add(ops.Multiply(), x, b.add(ops.Transpose(order=(0, 2, 1)), y))
        return b.add(ops.ReduceSum(keep_dims=True), products, [2])
    elif rank <= 3:
        return None
    stacks = [build.reshape(b, p, -1, build.shape(b, p, [rank - 2, rank - 1])) for p in (x, y)]
    shape = build.shape(b, x, range(rank - 1)), build.shape(b, y, [rank - 1])
    return build.reshape(b, b.add(op, *stacks), *shape)


def _dense(b: Builder, op: ops.MatMul, x: OutPort, weights: OutPort) -> OutPort | None:
    """As rows times weights of the shape [out, in]."""
    if x.rank == 2 and op.transpose_b:
        return None
    if not op.transpose_b:
        weights = b.add(ops.Transpose(order=(1, 0)), weights)
    dense, (units, features) = ops.MatMul(transpose_b=True), sizes(weights)
    if x.rank == 2:
        return b.add(dense, x, weights)
    rows = b.add(dense, build.reshape(b, x, -1, features), weights)
    return build.reshape(b, rows, build.shape(b, x, range(x.rank - 1)), units)


@REWRITES.add(*REDUCTIONS, ops.ReduceMax)
def reduction(b: Builder, op: ops.Reduce, x: OutPort, axes: OutPort) -> OutPort | None:
    if not op.keep_dims and axes.type.size == x.rank:
        return build.as_scalar(b, b.add(op.replace(keep_dims=True), x, axes))
    if isinstance(op, ops.ReduceProd):
        return product_of_sizes(b, x, axes)
    if not isinstance(op, ops.ReduceMax) or x.dtype is not DType.f32:
        return None
    least = b.add(ops.ReduceMin(keep_dims=op.keep_dims), b.add(ops.Negative(), x), axes)
    return b.add(ops.Negative(), least)
