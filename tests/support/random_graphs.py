"""Seeded random graphs, for testing that a pass never changes what a graph computes.

A graph grows by steps. A step is a function of a `Growth` and one of the tensors made so far; it
returns new tensors, or None if it does not suit that tensor. Tests may bring steps of their own.
Values stay finite and moderate, and nothing jumps at a tie, so results compare to f32 rounding.
"""

import random

import numpy as np

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph, Symbol
from graphport_ops import build

MAX_ELEMENTS = 3000
DYNAMIC_SIZE = 3
"""What a dynamic size is taken to be when sizes are budgeted and inputs made."""


class Growth:
    """A graph being grown, with what its steps draw from."""

    def __init__(self, seed, graph, steps):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.b = Builder(graph)
        self.steps = steps
        self.tensors = []
        self._constants = {}

    def grow(self, count):
        while count:
            x = self.random.choice(self.tensors[-3:] if self.chance(0.75) else self.tensors)
            made = self.random.choice(self.steps)(self, x)
            made = [made] if isinstance(made, graphport.OutPort) else list(made or ())
            made = [port for port in made if np.prod(_sizes(port.dims)) <= MAX_ELEMENTS]
            self.tensors += made
            count -= bool(made)

    def chance(self, probability):
        return self.random.random() < probability

    def axis(self, x):
        """An axis of `x`, counted from either end."""
        return self.random.randrange(-x.rank, x.rank)

    def axes(self, x):
        chosen = self.random.sample(range(x.rank), self.random.randint(1, max(x.rank - 1, 1)))
        return [axis - x.rank * self.chance(0.3) for axis in chosen]

    def ints(self, values):
        """A constant that every node with the same values shares."""
        key = (np.shape(values), repr(values))
        if key not in self._constants:
            self._constants[key] = self.b.constant(values, DType.i64)
        return self._constants[key]

    def weights(self, *shape):
        """Random values, which are often those that another node has too."""
        if shape not in self._constants or self.chance(0.5):
            values = self.numbers.uniform(-1, 1, shape).astype(np.float32)
            self._constants[shape] = self.b.constant(values)
        return self._constants[shape]

    def operand(self, x):
        """Something that broadcasts to `x`: an earlier tensor, or weights."""
        fitting = [
            other
            for other in self.tensors
            if other.rank <= x.rank
            and all(a in (1, b) for a, b in zip(other.dims[::-1], x.dims[::-1], strict=False))
        ]
        if self.chance(0.65):
            return self.random.choice([other for other in fitting if other is not x] or [x])
        sizes = x.dims[self.random.randint(0, x.rank) :]
        return self.weights(*(n if self.is_fixed(n) and self.chance(0.7) else 1 for n in sizes))

    def is_fixed(self, size):
        return isinstance(size, int)

    def transposed(self, x, order):
        return self.b.add(ops.Transpose(order=[int(axis) for axis in order]), x)


def _sizes(dims, dynamic_size=DYNAMIC_SIZE):
    return [size if isinstance(size, int) else dynamic_size for size in dims]


def unary(g, x):
    choices = [ops.Relu(), ops.Tanh(), ops.Sigmoid(), ops.Negative(), ops.Abs(), ops.Swish()]
    choices += [ops.Clamp(min=-0.5, max=0.75), ops.LeakyRelu(slope=0.25), ops.Elu()]
    return g.b.add(g.random.choice(choices), x)


def binary(g, x):
    op = g.random.choice([ops.Add(), ops.Subtract(), ops.Multiply(), ops.Maximum()])
    operands = [x, g.operand(x)]
    g.random.shuffle(operands)
    return g.b.add(op, *operands)


def select(g, x):
    other = g.operand(x)
    return g.b.add(ops.Select(), g.b.add(ops.Less(), x, other), x, other)


def transpose(g, x):
    if x.rank < 2:
        return None
    last = x.rank - 1
    usual = [(0, last, *range(1, last)), (0, *range(2, x.rank), 1)]
    return g.transposed(x, g.random.choice([*usual, g.random.sample(range(x.rank), x.rank)]))


def convolution(g, x):
    """A convolution with its channels last, as a frontend for such a format would build it."""
    if x.rank not in (3, 4) or not g.is_fixed(x.dims[-1]):
        return None
    spatial, channels = x.rank - 2, g.random.choice([x.dims[-1], 2, 3])
    kernel = g.weights(channels, x.dims[-1], *[3] * spatial)
    op = ops.Convolution(pads_begin=[1] * spatial, pads_end=[1] * spatial)
    y = g.b.add(op, g.transposed(x, (0, x.rank - 1, *range(1, x.rank - 1))), kernel)
    return g.b.add(ops.Tanh(), g.transposed(y, (0, *range(2, x.rank), 1)))


def reduction(g, x):
    if x.rank < 2:
        return None
    kind = g.random.choice([ops.ReduceMean, ops.ReduceMax, ops.ReduceMin])
    return g.b.add(kind(keep_dims=g.chance(0.5)), x, g.ints(g.axes(x)))


def along_axis(g, x):
    if g.chance(0.3):
        return g.b.add(ops.CumSum(reverse=g.chance(0.5)), x, g.ints(g.axis(x)))
    if g.chance(0.3):
        return g.b.add(ops.TopK(axis=g.axis(x)), x, g.ints(1))
    return g.b.add(ops.Softmax(axis=g.axis(x)), x)


def concat(g, x):
    alike = [other for other in g.tensors if other.dims == x.dims]
    return g.b.add(ops.Concat(axis=g.axis(x)), x, g.random.choice(alike))


def split(g, x):
    size = x.dims[axis := g.axis(x)]
    if not g.is_fixed(size) or size < 2:
        return None
    return g.b.add_node(ops.Split(axis=axis), x, g.ints([1, size - 1])).out_ports


def cut(g, x):
    axes = [axis for axis in g.axes(x) if g.is_fixed(x.dims[axis]) and x.dims[axis] > 1]
    if not axes:
        return None
    starts, steps = ([g.random.randint(low, low + 1) for _ in axes] for low in (0, 1))
    return g.b.add(ops.Slice(), x, *map(g.ints, (starts, [build.END] * len(axes), steps, axes)))


def pad_or_tile(g, x):
    def counts(least):
        return g.ints([least + g.chance(0.4) for _ in x.dims])

    if g.chance(0.3):
        return g.b.add(ops.Tile(), x, counts(1))
    return g.b.add(ops.Pad(), x, counts(0), counts(0))


def unit_axis(g, x):
    units = [axis for axis, size in enumerate(x.dims) if size == 1]
    if units and x.rank > 1:
        return build.squeeze(g.b, x, [g.random.choice(units)])
    return build.unsqueeze(g.b, x, [g.axis(x)]) if x.rank < 5 else None


def reshape(g, x):
    """Swap two sizes without moving data, so that equal sizes hide a wrong permutation."""
    order = list(range(x.rank))
    first, second = g.axis(x), g.axis(x)
    order[first], order[second] = order[second], order[first]
    return g.b.add(ops.Reshape(), x, build.shape(g.b, x, order))


def by_size(g, x):
    size = build.size(g.b, other := g.random.choice(g.tensors), g.axis(other))
    return g.b.add(ops.Divide(), x, build.cast(g.b, size, DType.f32))


def branch(g, x):
    """An If whose branches are random graphs too."""

    def body():
        inner = Growth(g.random.getrandbits(32), Graph(resizable=g.b.graph.resizable), SAME_SHAPE)
        order = g.random.sample(range(x.rank), x.rank)
        inner.tensors.append(inner.transposed(inner.b.parameter("x", x.dtype, x.dims), order))
        inner.grow(3)
        inner.b.result("y", inner.transposed(inner.tensors[-1], np.argsort(order)))
        return inner.b.graph

    # The condition reads an input, which no rounding can carry across the threshold.
    first = g.tensors[0]
    peak = g.b.add(ops.ReduceMax(), first, list(range(first.rank)))
    condition = g.b.add(ops.Greater(), peak, g.random.choice([-9.0, 9.0]))
    return g.b.add(ops.If(then_body=body(), else_body=body()), condition, x)


SAME_SHAPE = [unary, unary, binary, binary, select]
STEPS = [*SAME_SHAPE, *[transpose, convolution] * 3, reduction, along_axis, concat, split, cut]
STEPS += [binary, pad_or_tile, unit_axis, reshape, by_size, branch]


def random_graph(seed, size=16, steps=STEPS, dynamic=False, resizable=False):
    """A graph of `size` steps on f32 inputs. `dynamic` leaves some of their sizes open."""
    g = Growth(seed, Graph(resizable=resizable), steps)
    shape = [g.random.choice([1, 2, 3, 3, 4, 5]) for _ in range(g.random.choice([3, 4, 4, 4]))]
    if dynamic:
        for axis in g.random.sample(range(len(shape) - 1), g.random.randint(1, 2)):
            shape[axis] = Symbol(f"size{axis}", lower=1)
    for index in range(g.random.randint(1, 2)):
        g.tensors.append(g.b.parameter(f"x{index}", DType.f32, shape))
    inputs = len(g.tensors)
    g.grow(size)
    made = g.tensors[inputs:]
    for index, port in enumerate([p for p in made if not p.consumer_count or g.chance(0.08)]):
        g.b.result(f"y{index}", port)
    if not g.b.graph.outputs:
        g.b.result("y", made[-1])
    g.b.graph.prune()
    return g.b.graph


def random_inputs(graph, seed=0, dynamic_size=DYNAMIC_SIZE):
    """An array for each input, by name."""
    numbers = np.random.default_rng(seed)
    return {
        name: numbers.uniform(-1, 1, _sizes(type.shape, dynamic_size)).astype(type.dtype.numpy)
        for name, type in graph.input_types.items()
    }


def evaluated(graph, feeds):
    """The outputs by name, from the operators' NumPy evaluations."""
    arrays = graphport.evaluate(graph, [feeds[node.name] for node in graph.inputs])
    return {node.name: array for node, array in zip(graph.outputs, arrays, strict=True)}


def assert_close(got, expected):
    """Like `assert_same`, for outputs in which values of about 1 may have cancelled."""
    assert list(got) == list(expected)
    for name, wanted in expected.items():
        np.testing.assert_allclose(got[name], wanted, 1e-4, 1e-5, err_msg=name, strict=True)


def activation_transposes(graph):
    """The Transposes, those of bodies too, whose input depends on an input of their graph."""
    varying, found = set(graph.inputs), []
    for node in graph.nodes():
        found += [each for body in node.op.bodies.values() for each in activation_transposes(body)]
        if any(source.node in varying for source in node.sources):
            varying.add(node)
            found += [node] * isinstance(node.op, ops.Transpose)
    return found
