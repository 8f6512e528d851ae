"""Steps of random graphs that resemble the networks which old runtimes are given.

Those runtimes fuse neighbouring layers, so a layer that is right alone may be wrong in company.
"""

import numpy as np

import graphport
import graphport_ops as ops
from graphport_ops import build
from tests.support import random_graphs as common


def _window(g, x, dilated):
    """A kernel that fits, and the attributes that go with it."""
    spatial, pick = x.rank - 2, g.random.choice
    kernel = [pick([1, 2, 3, 3]) if size > 2 else 1 for size in x.dims[2:]]
    attributes = {"strides": [pick([1, 1, 2])] * spatial}
    if dilated and min(x.dims[2:]) > 4 and g.chance(0.3):
        attributes["dilations"] = [2] * spatial
    begin = [g.random.randrange(size) for size in kernel]
    end = begin if g.chance(0.6) else [g.random.randrange(size) for size in kernel]
    if g.chance(0.2):
        return kernel, attributes | {"auto_pad": pick(["same_upper", "same_lower"])}
    return kernel, attributes | {"pads_begin": begin, "pads_end": end}


def convolution(g, x):
    if x.rank not in (3, 4, 5):
        return None
    kernel, attributes = _window(g, x, dilated=True)
    groups = g.random.choice([n for n in (1, 1, 2, x.dims[1]) if x.dims[1] % n == 0])
    each = g.random.choice([1, 1, 2, 8] if groups > 1 else [x.dims[1], 3, 8, 16])
    bias = [g.weights(groups * each)] * g.chance(0.6)
    if g.chance(0.25) and "auto_pad" not in attributes:
        extra = [g.random.randrange(stride) for stride in attributes["strides"]]
        op = ops.ConvolutionTranspose(groups=groups, output_padding=extra, **attributes)
        return g.b.add(op, x, g.weights(x.dims[1], each, *kernel), *bias)
    weights = g.weights(groups * each, x.dims[1] // groups, *kernel)
    return g.b.add(ops.Convolution(groups=groups, **attributes), x, weights, *bias)


def pool(g, x):
    if x.rank not in (3, 4, 5):
        return None
    kernel, attributes = _window(g, x, dilated=False)
    attributes |= {"kernel": kernel, "ceil_mode": g.chance(0.3) and "pads_end" in attributes}
    if g.chance(0.5):
        return g.b.add(ops.MaxPool(**attributes), x)
    return g.b.add(ops.AvgPool(count_pads=g.chance(0.5), **attributes), x)


def affine(g, x):
    if x.rank < 2:
        return None
    shape = g.random.choice([(), (x.dims[1], *[1] * (x.rank - 2))])
    op = g.random.choice([ops.Add(), ops.Multiply(), ops.Subtract(), ops.PRelu()])
    return g.b.add(op, x, g.weights(*shape))


def activation(g, x):
    choices = [ops.Relu(), ops.Relu(), ops.HardSwish(), ops.HardSigmoid(), ops.Gelu(), ops.Erf()]
    choices += [ops.Softplus(), ops.Mish(), ops.Softsign(), ops.Clamp(min=0), ops.Selu()]
    return g.b.add(g.random.choice(choices), x)


def quotient(g, x):
    positive = g.b.add(ops.Add(), g.b.add(ops.Abs(), g.operand(x)), 0.5)
    return g.b.add(ops.Divide(), x, g.b.add(ops.Sqrt(), positive) if g.chance(0.5) else positive)


def product(g, x):
    if x.rank < 2:
        return None
    if g.chance(0.3):
        return g.b.add(ops.Tanh(), g.b.add(ops.MatMul(transpose_b=True), x, x))
    if x.rank == 2:
        return g.b.add(ops.Gemm(transpose_b=True), x, g.weights(4, x.dims[1]), g.weights(4))
    return g.b.add(ops.MatMul(), x, g.weights(x.dims[-1], 4))


def normalization(g, x):
    if x.rank < 2:
        return None
    if g.chance(0.3):
        return g.b.add(ops.LRN(size=3, alpha=0.5), x)
    return g.b.add(ops.MVN(axes=list(range(g.random.randrange(1, x.rank), x.rank)), epsilon=0.1), x)


def along_axis(g, x):
    if x.rank == 0:
        return None
    if g.chance(0.5):
        return g.b.add(ops.Softmax(axis=g.axis(x)), x)
    if g.chance(0.5) and x.rank > 1:
        return g.b.add(ops.ReduceSum(keep_dims=g.chance(0.5)), x, g.axes(x))
    size = x.dims[axis := g.axis(x)]
    indices = g.numbers.integers(-size, size, [3] if x.rank == 1 or g.chance(0.6) else [])
    return g.b.add(ops.Gather(axis=axis), x, np.asarray(indices))


def resize(g, x):
    if x.rank != 4:
        return None
    modes = [("nearest", "asymmetric"), ("linear", "align_corners"), ("linear", "half_pixel")]
    mode, coordinates = g.random.choice(modes)
    op = ops.Interpolate(
        axes=(2, 3), by="scales", mode=mode, coordinates=coordinates, rounding="floor"
    )
    return g.b.add(op, x, np.float32([2, g.random.choice([2, 3])]))


def flatten(g, x):
    return build.reshape(g.b, x, x.dims[0], -1) if x.rank > 2 else None


def blocks(g, x):
    if x.rank != 4 or x.dims[1] % 4:
        return None
    mode = g.random.choice(["blocks_first", "depth_first"])
    return g.b.add(ops.DepthToSpace(block_size=2, mode=mode), x)


STEPS = [convolution, affine, common.binary] * 4 + [common.unary, activation, pool] * 2
STEPS += [quotient, product, normalization, along_axis, resize, flatten, blocks]
STEPS += [common.transpose, common.reduction, common.concat, common.split, common.cut]
STEPS += [common.pad_or_tile, common.unit_axis, common.reshape]


def random_network(seed, size, resizable=False):
    """A simplified random graph of one input, since old runtimes take no unconnected parts."""
    graph = common.random_graph(seed, size, STEPS, resizable=resizable)
    for other in graph.inputs[1:]:
        other.out_port().redirect(graph.inputs[0].out_port())
        graph.remove(other)
    graphport.optimize(graph)
    return graph
