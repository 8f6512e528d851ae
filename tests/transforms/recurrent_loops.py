"""Loops that spell out a recurrent cell, in the many ways that frameworks do."""

import random

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Graph
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term

FEATURES, UNITS = 3, 4


class Spelling:
    """Seeded choices that leave the meaning as it is. `flaw` names one that does not."""

    def __init__(self, seed, flaw=""):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.flaw = flaw
        self.gate = self.random.choice([sigmoid] * 3 + [clipped_ramp, relu6_ramp])
        self.squash = self.random.choice([tanh, tanh, relu])

    def weights(self, *shape):
        return self.numbers.uniform(-0.7, 0.7, shape).astype(np.float32)

    def either_order(self, op, x, y):
        x, y = self.random.sample([x, y], 2)
        return x.apply(op, y)

    def add(self, x, y):
        return self.either_order(ops.Add(), x, y)

    def times(self, x, y):
        return self.either_order(ops.Multiply(), x, y)

    def dense(self, x, count):
        matrix, bias = self.weights(x.port.dims[1], count), self.weights(count)
        if self.flaw == "bias by item":
            return x.apply(ops.MatMul(), matrix) + self.weights(2, count)
        if self.flaw == "scaled product":
            return x.apply(ops.Gemm(alpha=0.5), matrix, bias)
        match self.random.randrange(4):
            case 0:
                return x.apply(ops.MatMul(), matrix)
            case 1:
                return x.apply(ops.MatMul(transpose_b=True), matrix.T) + bias
            case 2:
                return x.apply(ops.Gemm(), matrix, bias[None])
        return x.apply(ops.MatMul(), matrix) + bias + 0.5

    def parts(self, x, count):
        """Equal parts, in any order."""
        if self.random.random() < 0.5:
            parts = x.split([UNITS] * count, self.random.choice([1, -1]))
        else:
            starts = range(-count * UNITS, 0, UNITS)
            parts = [x.apply(ops.Slice(), [i], [i + UNITS or 99], [1], [1]) for i in starts]
        return self.random.sample(parts, count)

    def arguments(self, x, hidden, count):
        """What goes into several gates."""
        match self.random.randrange(3):
            case 0:
                joined = self.either_order(ops.Concat(axis=1), x, hidden)
                return self.parts(self.dense(joined, count * UNITS), count)
            case 1:
                products = (self.dense(each, count * UNITS) for each in (x, hidden))
                return self.parts(self.add(*products), count)
        return [self.add(self.dense(x, UNITS), self.dense(hidden, UNITS)) for _ in range(count)]


def sigmoid(x):
    return x.apply(ops.Sigmoid())


def tanh(x):
    return x.apply(ops.Tanh())


def relu(x):
    return x.apply(ops.Relu())


def clipped_ramp(x):
    return (x * 0.2 + 0.5).at_most(1).at_least(0)


def relu6_ramp(x):
    return (x + 3).apply(ops.Clamp(min=0, max=6)) / 6


def rnn(s, x, hidden):
    (argument,) = s.arguments(x, hidden, 1)
    return [argument.apply(ops.Elu()) if s.flaw == "elu" else s.squash(argument)]


def lstm(s, x, hidden, cell):
    *valves, candidate = s.arguments(x, hidden, 4)
    if s.flaw == "peephole":
        valves[0] += cell * s.weights(UNITS)
    admit, retain, emit = map(s.gate, valves)
    if s.flaw == "unequal gates":
        emit = (valves[2] * 0.3 + 0.5).apply(ops.Clamp(min=0, max=1))
    if s.flaw == "wide ramp":
        admit, retain, emit = (each.apply(ops.Clamp(min=0, max=2)) for each in valves)
    kept = s.times(retain, hidden if s.flaw == "keeps the output" else cell)
    new = s.add(kept, s.times(admit, s.squash(candidate)))
    output = s.times(emit, s.squash(cell if s.flaw == "shows the old cell" else new))
    return [output.apply(ops.MatMul(), s.weights(4, 4)) if s.flaw == "projection" else output, new]


def gru(s, x, hidden):
    update, reset = map(s.gate, s.arguments(x, hidden, 2))
    if s.random.random() < 0.5:
        recurred = s.times(reset, s.dense(hidden, UNITS))
    else:
        recurred = s.dense(s.times(reset, hidden), UNITS)
    if s.flaw == "unreset term":
        recurred += s.dense(hidden, UNITS)
    candidate = s.squash(s.add(s.dense(x, UNITS), recurred))
    rest = {"other complement": 1 - reset, "almost one": 0.99 - update}.get(s.flaw, 1 - update)
    return [s.add(s.times(update, hidden), s.times(rest, candidate))]


CELLS = {"LSTM": lstm, "GRU": gru, "RNN": rnn}


def recurrent_loop(kind, seed, shape=(5, 2), *, masked="", flaw="", resizable=False):
    """The inputs are `x`, any `mask` and the states. `masked` says what a masked step gives."""
    s, b = Spelling(seed, flaw), Builder(Graph("recurrent", resizable=resizable))
    x = b.parameter("x", DType.f32, (*shape, FEATURES))
    fixed = [x, *([b.parameter("mask", DType.boolean, (*x.dims[:2], 1))] if masked else [])]
    batch = s.random.choice([x.dims[1], shape[1]])  # An open one is then a symbol of its own.
    names = ["hidden", "cell"][: 1 + (kind == "LSTM")]
    states = [b.parameter(name, DType.f32, (batch, UNITS)) for name in names]
    zeros = build.full(b, build.shape(b, states[0]), 0, DType.f32)

    def step(inner, now, *ports):
        counter, held, *given = (Term(inner, port) for port in ports)
        old, sequences = given[: len(names)], given[len(names) :]
        row, *mask = (each.take(s.random.choice([counter, now])) for each in sequences)
        row = sequences[0].take(0) if flaw == "first row" else row
        new = CELLS[kind](s, row, *old)
        output = new[-1] if flaw == "collects the cell" else new[0]
        if mask:
            output = mask[0].select(output, {"held": held, "zero": 0, "one": 1}[masked])
            kept = 1 if flaw == "unmasked cell" else len(old)
            new[:kept] = (mask[0].select(*pair) for pair in zip(new[:kept], old, strict=False))
        going = [(counter < 2).port] if flaw == "stops early" else []
        return [*going, *(each.port for each in (counter + 1, output, *new, output))]

    first = b.constant(0, DType.i32)
    trips = 3 if flaw == "three steps" else build.size(b, x, 0)
    going = b.constant(True) if flaw == "stops early" else None
    counter, *results = loop(b, trips, [first, zeros, *states], fixed, step, going)
    chosen = s.random.sample(results[1:], s.random.randint(1, len(results) - 1))
    chosen = chosen + results[:1] * s.random.randrange(2) if not flaw else results[1:]
    for index, port in enumerate([*chosen, *[counter] * (flaw == "gives the count")]):
        b.result(f"y{index}", port)
    return b.graph


def feeds_for(graph, steps, batch, seed=0):
    numbers = np.random.default_rng(seed)
    feeds = {name: numbers.normal(size=(batch, UNITS)) for name in graph.input_types}
    feeds["x"] = numbers.normal(size=(steps, batch, FEATURES))
    feeds = {name: array.astype(np.float32) for name, array in feeds.items()}
    if "mask" in feeds:  # The first item has no step at all.
        feeds["mask"] = numbers.random((steps, batch, 1)) < np.sign(np.arange(batch))[:, None] * 0.6
    return feeds
