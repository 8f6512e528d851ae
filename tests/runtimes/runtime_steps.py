"""Steps of random graphs that invite today's runtimes to fuse what they should not.

Sizes are mostly 3, as are kernels, so that a constant fits axes that it was not meant for.
"""

import numpy as np

import graphport_ops as ops
from graphport import DType, Graph, Symbol
from tests.old import old_steps
from tests.support import random_graphs as common


def with_a_constant(g, x):
    """Arithmetic, from either side, with values that differ along any one axis."""
    shape, axis = [1] * x.rank, g.random.randrange(x.rank)
    shape[axis] = x.dims[axis] if g.is_fixed(x.dims[axis]) else 1
    constant = g.weights(*shape[axis * g.chance(0.5) :])
    if g.chance(0.15):
        return g.b.add(ops.PRelu(), x, constant)
    op = g.random.choice([ops.Add(), ops.Subtract(), ops.Multiply(), ops.Multiply(), ops.Maximum()])
    return g.b.add(op, *g.random.sample([x, constant], 2))


def pad(g, x):
    def counts():
        return [g.chance(0.6 if axis > 1 else 0.05) * 1 for axis in range(x.rank)]

    return g.b.add(ops.Pad(), x, counts(), counts())


def windows(g, x):
    if not all(map(g.is_fixed, x.dims[1:])):
        return None
    return g.random.choice([old_steps.convolution] * 3 + [old_steps.pool])(g, x)


def product(g, x):
    if x.rank < 2 or not all(map(g.is_fixed, x.dims[-2:])):
        return None
    count = g.random.choice([1, 3, 3])
    if g.chance(0.3):
        return g.b.add(ops.MatMul(), g.weights(count, x.dims[-2]), x)
    return g.b.add(ops.MatMul(), x, g.weights(x.dims[-1], count))


def gather(g, x):
    """One row, or all of them in another order."""
    size = x.dims[axis := g.random.randrange(x.rank)]
    if not g.is_fixed(size) or x.rank < 2:
        return None
    order = g.random.sample(range(size), size)
    return g.b.add(ops.Gather(axis=axis), x, order if g.chance(0.5) else order[0])


def reduction(g, x):
    y = common.reduction(g, x)
    return y if y and y.rank else None


STEPS = [with_a_constant] * 5 + [windows] * 3 + [pad, product] * 2
STEPS += [gather, reduction, common.unary, common.binary, common.transpose, common.concat]
STEPS += [common.unit_axis]


def random_layers(seed):
    """A short graph. Some start with a quantizer, which makes OpenVINO move scales around."""
    g = common.Growth(seed, Graph(), STEPS)
    shape = [g.random.choice([1, 2, 3, 3, 3]) for _ in range(g.random.choice([3, 4, 4, 5]))]
    if g.chance(0.4):
        shape[g.random.choice([0, 0, -2])] = Symbol("size", lower=1)
    x = g.b.parameter("x", DType.f32, shape)
    if g.chance(0.3):
        grid = np.float32(2**-6), np.uint8(100)
        x = g.b.add(ops.Dequantize(), g.b.add(ops.Quantize(), x, *grid), *grid)
    g.tensors.append(x)
    g.grow(6)
    for index, port in enumerate([port for port in g.tensors[1:] if not port.consumer_count]):
        g.b.result(f"y{index}", port)
    g.b.graph.prune()
    return g.b.graph
