"""Recurrent layers, with the weights and the layouts that ONNX gives them."""

from collections.abc import Sequence
from typing import ClassVar, Literal, get_args

from graphport import (
    Builder,
    DType,
    Graph,
    ModelError,
    Op,
    OutPort,
    Parameter,
    ShapeError,
    TensorType,
)
from graphport_ops import build
from graphport_ops.activations import Sigmoid
from graphport_ops.checks import merge, require_one_of, same_dtype
from graphport_ops.control_flow import Loop
from graphport_ops.elementwise import Add, Multiply, Tanh
from graphport_ops.indexing import Gather
from graphport_ops.matrices import MatMul
from graphport_ops.movement import Concat, Split

Direction = Literal["forward", "reverse", "bidirectional"]
Extra = Literal["keep"]
"""`keep` is [steps, batch], and multiplies the states before each step: 0 starts a sequence."""


class Recurrent(Op):
    """Base of layers that carry states from step to step. A subclass defines one step.

    Inputs: data [steps, batch, features]; the weights of the data [directions, gates * hidden,
    features] and of the first state [directions, gates * hidden, hidden]; their two biases,
    joined as [directions, 2 * gates * hidden]; each initial state [directions, batch, hidden];
    and then those that `extras` names.
    Outputs: the first state at every step [steps, directions, batch, hidden], and the last states.
    """

    direction: Direction = "forward"
    extras: Sequence[Extra] = ()
    gates: ClassVar[int]
    states: ClassVar[int]

    def step(
        self, b: Builder, projected: OutPort, recurrence: OutPort, states: Sequence[OutPort]
    ) -> list[OutPort]:
        """The next states, given one step's data times its weights, plus both biases."""
        raise NotImplementedError

    @property
    def directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    def infer(
        self, x: OutPort, weights: OutPort, recurrence: OutPort, bias: OutPort, *rest: OutPort
    ) -> list[TensorType]:
        require_one_of("direction", self.direction, get_args(Direction))
        if len(rest) != self.states + len(self.extras):
            raise ModelError(f"it takes {4 + self.states + len(self.extras)} inputs")
        if x.rank != 3 or recurrence.rank != 3 or not isinstance(recurrence.dims[2], int):
            raise ShapeError("it needs data of rank 3, and a fixed number of hidden units")
        (steps, batch, features), hidden = x.dims, recurrence.dims[2]
        rows, state = self.gates * hidden, (self.directions, batch, hidden)
        needed = [
            ("weights", weights, (self.directions, rows, features)),
            ("recurrent weights", recurrence, (self.directions, rows, hidden)),
            ("biases", bias, (self.directions, 2 * rows)),
            *(("initial states", port, state) for port in rest[: self.states]),
            *(("sequence marks", port, (steps, batch)) for port in rest[self.states :]),
        ]
        for role, port, shape in needed:
            if port.rank != len(shape):
                raise ShapeError(f"its {role} need a rank of {len(shape)}")
            for given, wanted in zip(port.dims, shape, strict=True):
                merge(given, wanted, f"the sizes of its {role} and those needed")
        dtype = same_dtype(x, weights, recurrence, bias, *rest)
        return [TensorType(dtype, (steps, *state)), *[TensorType(dtype, state)] * self.states]

    def decompose(self, b: Builder, x: OutPort, *rest: OutPort) -> list[OutPort]:
        own, extras = rest[: 3 + self.states], rest[3 + self.states :]
        if extras and self.direction == "forward" and _only_first_step_differs(extras[0]):
            factor = build.unsqueeze(b, b.add(Gather(), extras[0], [0]), [2])
            initial = [b.add(Multiply(), state, factor) for state in own[3:]]
            return b.add_node(self.replace(extras=()), x, *own[:3], *initial).out_ports
        runs = []
        for index in range(self.directions):
            backwards = index == 1 or self.direction == "reverse"
            series = [build.flip(b, port, 0) if backwards else port for port in (x, *extras)]
            *last, every = self._loop(b, series, [b.add(Gather(), port, index) for port in own])
            every = build.unsqueeze(b, build.flip(b, every, 0) if backwards else every, [1])
            runs.append([every, *(build.unsqueeze(b, state, [0]) for state in last)])
        joined = enumerate(zip(*runs, strict=True))
        return [b.add(Concat(axis=1 if index == 0 else 0), *parts) for index, parts in joined]

    def _loop(self, b: Builder, series: list[OutPort], own: list[OutPort]) -> list[OutPort]:
        """One direction: the last states, and then the first state at every step."""
        (x, *extras), (weights, recurrence, biases, *initial) = series, own
        projected = b.add(MatMul(transpose_b=True), x, weights)
        projected = b.add(Add(), projected, self.summed_bias(b, biases))
        values = [*initial, recurrence, projected, *extras]

        inner = Builder(Graph("step", resizable=b.graph.resizable), b.name, b.origin)
        now = inner.parameter("step", DType.i64, ())
        given = [inner.add(Parameter(type=port.type)) for port in values]
        states, (recurrence, *rows) = given[: self.states], given[self.states :]
        projected, *keep = (inner.add(Gather(), row, now) for row in rows)
        if keep:
            factor = build.unsqueeze(inner, keep[0], [1])
            states = [inner.add(Multiply(), state, factor) for state in states]
        states = self.step(inner, projected, recurrence, states)
        for port in (inner.constant(True), *states, states[0]):
            inner.result("", port)
        loop = Loop(body=inner.graph, carried=self.states)
        return b.add_node(loop, build.size(b, x, 0), True, *values).out_ports

    @staticmethod
    def summed_bias(b: Builder, biases: OutPort) -> OutPort:
        """The sum of the two halves of the last axis."""
        return b.add(Add(), *_parts(b, biases, 2))


def _only_first_step_differs(keep: OutPort) -> bool:
    return keep.value is not None and bool((keep.value[1:] == 1).all())


def _parts(b: Builder, x: OutPort, count: int) -> list[OutPort]:
    size = x.dims[-1]
    assert isinstance(size, int)
    return b.add_node(Split(axis=x.rank - 1), x, [size // count] * count).out_ports


def _gates(b: Builder, projected: OutPort, recurrence: OutPort, hidden: OutPort) -> OutPort:
    return b.add(Add(), projected, b.add(MatMul(transpose_b=True), hidden, recurrence))


class RNN(Recurrent):
    """One gate, with tanh."""

    gates = 1
    states = 1

    def step(
        self, b: Builder, projected: OutPort, recurrence: OutPort, states: Sequence[OutPort]
    ) -> list[OutPort]:
        return [b.add(Tanh(), _gates(b, projected, recurrence, states[0]))]


class LSTM(Recurrent):
    """The gates are input, output, forget and cell. The states are the hidden one and the cell."""

    gates = 4
    states = 2

    def step(
        self, b: Builder, projected: OutPort, recurrence: OutPort, states: Sequence[OutPort]
    ) -> list[OutPort]:
        return self.unit(b, _gates(b, projected, recurrence, states[0]), states[1])

    @staticmethod
    def unit(b: Builder, gates: OutPort, cell: OutPort) -> list[OutPort]:
        """The next states, given the four gates before their activations."""
        *valves, candidate = _parts(b, gates, 4)
        admit, emit, retain = (b.add(Sigmoid(), valve) for valve in valves)
        admitted = b.add(Multiply(), admit, b.add(Tanh(), candidate))
        cell = b.add(Add(), b.add(Multiply(), retain, cell), admitted)
        return [b.add(Multiply(), emit, b.add(Tanh(), cell)), cell]
