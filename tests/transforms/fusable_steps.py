"""Steps for random graphs that write out what passes fuse and fold, or something close to it."""

import math

import numpy as np

import graphport_ops as ops
from graphport import DType, Graph
from graphport_ops import Complex, Imag, Real
from tests.support import random_graphs
from tests.transforms.rewrites import Value


def step(make):
    """A step from a function of a Value."""

    def run(g, x):
        made = make(g, Value(x))
        return made and made.port

    return run


def nearly(g, number):
    return number if g.chance(0.9) else number * 1.05


def product(g, *factors):
    """The factors, of which the first two are tensors, multiplied in any order."""
    first, *others = factors
    for other in g.random.sample(others, len(others)):
        first = first * other if g.chance(0.5) else other * first
    return first


def along(g, x, axis):
    """Values that are not near 0: one, or one for each place along an axis."""
    size = x.port.dims[axis]
    shape = [size, *[1] * (x.port.rank - 1 - axis)] if g.is_fixed(size) and g.chance(0.8) else []
    return np.float32(g.numbers.uniform(0.6, 1.4, shape) * g.numbers.choice([-1, 1], shape))


@step
def activation(g, x):
    half, gated = nearly(g, 0.5), x if g.chance(0.9) else x.Abs()
    match g.random.randrange(5):
        case 0:
            return product(g, (gated / nearly(g, math.sqrt(2))).Erf() + nearly(g, 1), x, half)
        case 1:
            cubic = x + nearly(g, 0.044715) * gated**3
            return product(g, 1 + (cubic * math.sqrt(2 / math.pi)).Tanh(), x * half)
        case 2:
            return product(g, (gated * nearly(g, 1)).Sigmoid(), x)
        case 3:
            return product(g, (gated + nearly(g, 3)).Clamp(min=0, max=nearly(g, 6)), x, 1 / 6)
    return product(g, gated.HardSigmoid(alpha=nearly(g, 1 / 6), beta=half), x)


@step
def normalization(g, x):
    axes = [-1] if g.chance(0.7) else g.axes(x.port)
    mean, scale, bias = x.mean(*axes), *(along(g, x, x.port.rank - 1) for _ in range(2))
    centered = x - mean
    square = centered**2 if g.chance(0.5) else centered * centered
    deviation = (square.mean(*(axes if g.chance(0.9) else [0])) + 0.25).Sqrt()
    if g.chance(0.5):
        return centered / deviation * scale + bias
    factor = 1 / deviation * scale
    return x * factor + (bias - mean * factor)


@step
def rms_norm(g, x):
    power = (x * x).mean(*([-1] if g.chance(0.8) else g.axes(x.port))) + 0.25
    unit = x / power.Sqrt() if g.chance(0.5) else x * power ** nearly(g, -0.5)
    return unit * along(g, x, x.port.rank - 1)


def attention(g, x):
    if x.rank < 2:
        return None
    bounded = g.b.add(ops.Tanh(), x)
    scores = g.b.add(ops.Multiply(), g.b.add(ops.MatMul(transpose_b=True), bounded, bounded), 0.3)
    weights = g.b.add(ops.Softmax(axis=-1 if g.chance(0.8) else -2), scores)
    return g.b.add(ops.MatMul(), weights, x)


def around_a_layer(g, x, axis):
    """A few nodes that may fold into a layer whose channels are on this axis."""
    for _ in range(g.random.randrange(3)):
        axis = axis if g.chance(0.9) else g.axis(x.port) % x.port.rank
        values, size = along(g, x, axis), x.port.dims[axis]
        match g.random.randrange(7):
            case 0 if x.port.rank > 1 and g.is_fixed(channels := x.port.dims[1]):
                x = x.BatchNorm(*g.numbers.uniform(0.5, 1, (4, channels)).astype(np.float32))
            case 1 if g.is_fixed(size):
                x = x.Gather(g.numbers.permutation(size), axis=axis)
            case 2:
                x = values - x
            case 3:
                x = x / values
            case 4:
                x = values * x
            case _:
                x = x + values
        if g.chance(0.1):
            g.tensors.append(x.port)
    return x


@step
def convolution(g, x):
    rank = x.port.rank
    if rank not in (3, 4) or not g.is_fixed(channels := x.port.dims[1]):
        return None
    groups = g.random.choice([n for n in (1, 1, 2, channels) if channels % n == 0])
    outputs, kernel = groups * g.random.randint(1, 3), [g.random.choice([1, 3])] * (rank - 2)
    bias = [g.weights(outputs)] if g.chance(0.5) else []
    x, pads = around_a_layer(g, x, 1), [size // 2 for size in kernel]
    if g.chance(0.25):
        filters = g.weights(channels, outputs // groups, *kernel)
        y = x.ConvolutionTranspose(filters, *bias, groups=groups)
    else:
        if g.chance(0.4):
            x, pads = x.Pad([0, 0, *pads], [0, 0, *[2] * len(pads)], int(g.chance(0.2))), ()
        filters = g.weights(outputs, channels // groups, *kernel)
        y = x.Convolution(filters, *bias, groups=groups, pads_begin=pads, pads_end=pads)
    return around_a_layer(g, y, 1).Tanh()


@step
def matrix_product(g, x):
    flips = {"transpose_a": x.port.rank > 1 and g.chance(0.2), "transpose_b": g.chance(0.5)}
    axis, outputs = x.port.rank - 1 - flips["transpose_a"], g.random.randint(2, 4)
    if not g.is_fixed(inputs := x.port.dims[axis]):
        return None
    matrix = g.weights(*(inputs, outputs)[:: -1 if flips["transpose_b"] else 1])
    x = around_a_layer(g, x, axis)
    if x.port.rank == 2 and g.chance(0.5):
        y = x.Gemm(matrix, g.weights(outputs), alpha=0.5, beta=2.0, **flips)
    else:
        y = x.MatMul(matrix, **flips)
    return around_a_layer(g, y, y.port.rank - 1).Tanh()


@step
def pixel_shuffle(g, x):
    if x.port.rank != 4:
        return None
    to_space = g.chance(0.5)
    x = x.Concat(-x, x.Abs(), x.Relu(), axis=1) if to_space else x.Tile([1, 1, 2, 2])
    n, c, h, w = (x.size(axis) for axis in range(4))
    if g.chance(0.15):
        h, w = w, h
    if not to_space:
        order = g.random.choice([(0, 1, 3, 5, 2, 4), (0, 3, 5, 1, 2, 4), (0, 5, 3, 1, 2, 4)])
        return x.reshape(n, c, h / 2, 2, w / 2, 2).transpose(*order).reshape(n, c * 4, h / 2, w / 2)
    blocks = x.reshape(n, *g.random.choice([(c / 4, 2, 2), (2, 2, c / 4)]), h, w)
    order = g.random.choice([(0, 1, 4, 2, 5, 3), (0, 3, 4, 1, 5, 2)])
    return blocks.transpose(*order).reshape(n, c / 4, h * 2, w * 2)


@step
def reshapes(g, x):
    for _ in range(g.random.randint(2, 3)):
        if x.port.rank > 1 and g.chance(0.3):
            x = x.Reshape([0] * g.random.randrange(x.port.rank) + [-1], special_zero=True)
        else:
            kind = g.random.choice([random_graphs.unit_axis, random_graphs.reshape])
            x = Value(kind(g, x.port) or x.port)
    return x


@step
def converts(g, x):
    whole = x.Greater(9) if g.chance(0.5) else x
    wider = DType.f64 if whole is x else g.random.choice([DType.i32, DType.u8])
    return x + whole.Convert(to=wider).Convert(to=DType.f32)


def nothing(g, x):
    return g.b.add(g.random.choice([ops.Identity(), ops.Convert(to=DType.f32)]), x)


def _body(g, *values):
    """A nested graph that has an input for each value, and whose last tensor is like the first."""
    inner = random_graphs.Growth(g.random.getrandbits(32), Graph(resizable=g.b.graph.resizable), [])
    inputs = [inner.b.parameter(f"in{i}", v.dtype, v.dims) for i, v in enumerate(values)]
    x, *others = (Value(port) for port in inputs if port.dtype is DType.f32)
    for other in g.random.sample(others, g.random.randint(0, len(others))):
        x = x * other if g.chance(0.5) else other - x
    return inner.b, x.Tanh().port


def constant_control(g, x):
    """An If with a known condition, or a Loop, given constants and values that it may not read."""
    values, trips = [x, g.weights(1), g.operand(x), g.weights()], g.ints(g.random.randint(1, 3))
    if g.chance(0.5):
        b, y = _body(g, trips, *values)
        b.result("again", b.constant(True))
        b.result("y", y)
        return g.b.add(ops.Loop(body=b.graph, carried=1), trips, np.array(True), *values)
    (first, y), (second, z) = _body(g, *values), _body(g, *values)
    first.result("y", y)
    second.result("y", z)
    op = ops.If(then_body=first.graph, else_body=second.graph)
    return g.b.add(op, np.array(g.chance(0.5)), *values)


@step
def complex_arithmetic(g, x):
    z, other = (x.apply(Complex(), x.Tanh() + 2, g.operand(x.port)) for _ in range(2))
    for _ in range(g.random.randint(1, 2)):
        match g.random.randrange(5):
            case 0:
                z = z * other
            case 1:
                z = z / other
            case 2:
                z = other - z
            case 3:
                z = z + (other / x.apply(Complex(), x.Abs() + 9, x)).Exp()
            case 4:
                z = z - z.mean(g.axis(x.port))
    return x.apply(g.random.choice([Real(), Imag()]), z).Tanh()


@step
def empty_part(g, x):
    axis = g.axis(x.port)
    return x.Slice([0], [0], [1], [axis]).Abs().Concat(x, axis=axis)


RARE_STEPS = [constant_control, constant_control, complex_arithmetic, empty_part]
STEPS = [activation, activation, normalization, convolution, convolution, matrix_product]
STEPS += [pixel_shuffle, reshapes, converts, nothing, rms_norm, attention]
