"""Recurrent layers, with the weights and the layouts that ONNX gives them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar, Literal, NamedTuple, get_args

from graphport import Builder, DType, ModelError, Op, OutPort, ShapeError, TensorType
from graphport_ops import build
from graphport_ops.checks import merge, require_one_of, same_dtype
from graphport_ops.loops import loop
from graphport_ops.operators import activations
from graphport_ops.operators.elementwise import Add, Multiply, Tanh
from graphport_ops.operators.indexing import Gather
from graphport_ops.operators.matrices import MatMul
from graphport_ops.operators.movement import Concat
from graphport_ops.terms import Term

Direction = Literal["forward", "reverse", "bidirectional"]
Extra = Literal["keep", "lengths", "peepholes"]
"""Optional inputs.

`keep` is [steps, batch], and multiplies the states before each step: 0 starts a sequence.
`lengths` is [batch]: past its length, an item keeps its states and its output is 0.
`peepholes` is [directions, 3 * hidden]: an LSTM's weights of the cell in its first three gates.
"""


class Activation(NamedTuple):
    """One of ONNX's functions for gates, with its parameters where it has any."""

    name: str
    alpha: float | None = None
    beta: float | None = None


_FUNCTIONS: dict[str, Callable[[Term, Any, Any], Term]] = {
    "Affine": lambda x, alpha, beta: x * alpha + beta,
    "Elu": lambda x, alpha, _: x.apply(activations.Elu(alpha=alpha)),
    "HardSigmoid": lambda x, alpha, beta: x.apply(activations.HardSigmoid(alpha=alpha, beta=beta)),
    "LeakyRelu": lambda x, alpha, _: x.apply(activations.LeakyRelu(slope=alpha)),
    "Relu": lambda x, *_: x.apply(activations.Relu()),
    "ScaledTanh": lambda x, alpha, beta: (x * beta).apply(Tanh()) * alpha,
    "Sigmoid": lambda x, *_: x.apply(activations.Sigmoid()),
    "Softplus": lambda x, *_: x.apply(activations.Softplus()),
    "Softsign": lambda x, *_: x.apply(activations.Softsign()),
    "Tanh": lambda x, *_: x.apply(Tanh()),
    "ThresholdedRelu": lambda x, alpha, _: (x > alpha).select(x, 0),
}
Functions = Sequence[Callable[[Term], Term]]


def _activate(function: Activation, clip: float | None, x: Term) -> Term:
    if clip is not None:
        x = x.apply(activations.Clamp(min=-clip, max=clip))
    return _FUNCTIONS[function.name](x, function.alpha, function.beta)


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
    activations: Sequence[Activation] = ()
    """The functions of each direction in turn. Empty means the usual ones."""
    clip: float | None = None
    """A bound on the gates, before their activations."""
    gates: ClassVar[int]
    states: ClassVar[int]
    usual: ClassVar[tuple[str, ...]]

    def step(
        self, x: Term, states: Sequence[Term], weights: Mapping[str, Term], functions: Functions
    ) -> list[Term]:
        """The next states. `x` is one step's data times its weights, plus their bias.

        `weights` has the `recurrence` and its `bias`, and any `peepholes`.
        """
        raise NotImplementedError

    @property
    def directions(self) -> int:
        return 2 if self.direction == "bidirectional" else 1

    def infer(
        self, x: OutPort, weights: OutPort, recurrence: OutPort, bias: OutPort, *rest: OutPort
    ) -> list[TensorType]:
        require_one_of("direction", self.direction, get_args(Direction))
        for function in self.activations:
            require_one_of("activation", function.name, _FUNCTIONS)
        if len(self.activations) not in (0, wanted := self.directions * len(self.usual)):
            raise ModelError(f"it has {len(self.activations)} activations, but needs {wanted}")
        if len(rest) != self.states + len(self.extras):
            raise ModelError(f"it takes {4 + self.states + len(self.extras)} inputs")
        if x.rank != 3 or recurrence.rank != 3 or not isinstance(recurrence.dims[2], int):
            raise ShapeError("it needs data of rank 3, and a fixed number of hidden units")
        (steps, batch, features), hidden = x.dims, recurrence.dims[2]
        rows, state = self.gates * hidden, (self.directions, batch, hidden)
        optional = {
            "keep": ("sequence marks", (steps, batch)),
            "lengths": ("sequence lengths", (batch,)),
            "peepholes": ("peepholes", (self.directions, 3 * hidden)),
        }
        needed = [
            ("weights", (self.directions, rows, features)),
            ("recurrent weights", (self.directions, rows, hidden)),
            ("biases", (self.directions, 2 * rows)),
            *[("initial states", state)] * self.states,
            *(optional[name] for name in self.extras),
        ]
        for (role, shape), port in zip(needed, (weights, recurrence, bias, *rest), strict=True):
            if port.rank != len(shape):
                raise ShapeError(f"its {role} need a rank of {len(shape)}")
            for given, size in zip(port.dims, shape, strict=True):
                merge(given, size, f"the sizes of its {role} and those needed")
        numbers = [port for name, port in self.extras_of(rest).items() if name != "lengths"]
        dtype = same_dtype(x, weights, recurrence, bias, *rest[: self.states], *numbers)
        return [TensorType(dtype, (steps, *state)), *[TensorType(dtype, state)] * self.states]

    def extras_of(self, inputs: Sequence[OutPort]) -> dict[str, OutPort]:
        """The optional inputs, which come last, by name."""
        return dict(zip(self.extras, inputs[len(inputs) - len(self.extras) :], strict=True))

    def decompose(self, b: Builder, x: OutPort, *rest: OutPort) -> list[OutPort]:
        own, extras = rest[: 3 + self.states], self.extras_of(rest)
        if list(extras) == ["keep"] and self.direction == "forward":
            if _only_first_step_differs(extras["keep"]):
                factor = build.unsqueeze(b, b.add(Gather(), extras["keep"], [0]), [2])
                initial = [b.add(Multiply(), state, factor) for state in own[3:]]
                return b.add_node(self.replace(extras=()), x, *own[:3], *initial).out_ports
        runs = []
        for index in range(self.directions):
            *last, every = self._run(Term(b, x), index, own, extras)
            runs.append([build.unsqueeze(b, every, [1])])
            runs[-1] += [build.unsqueeze(b, state, [0]) for state in last]
        joined = enumerate(zip(*runs, strict=True))
        return [b.add(Concat(axis=1 if index == 0 else 0), *parts) for index, parts in joined]

    def _functions(self, index: int) -> Functions:
        count = len(self.usual)
        chosen = self.activations[index * count :][:count] or map(Activation, self.usual)
        # The third function of an LSTM squashes its cell, which is not a gate.
        clips = (self.clip, self.clip, None)
        return [partial(_activate, f, clip) for f, clip in zip(chosen, clips, strict=False)]

    def _run(
        self, x: Term, index: int, own: Sequence[OutPort], extras: Mapping[str, OutPort]
    ) -> list[OutPort]:
        """One direction: the last states, and then the first state at every step."""
        b, backwards = x.b, index == 1 or self.direction == "reverse"
        weights, recurrence, biases, *initial = (Term(b, port).take(index) for port in own)
        bias, recurrent_bias = _parts(biases, 2)
        fixed = {"recurrence": recurrence, "bias": recurrent_bias}
        if "peepholes" in extras:
            fixed["peepholes"] = Term(b, extras["peepholes"]).take(index)
        series = {"x": _times(x, weights) + bias}
        if "keep" in extras:
            series["keep"] = Term(b, extras["keep"]).unsqueeze([2])
        if "lengths" in extras:
            lengths = Term(b, extras["lengths"]).to(DType.i64).unsqueeze([1])
            series["active"] = x.size(0).count_up().unsqueeze([1, 2]) < lengths
        rows = [build.flip(b, term.port, 0) if backwards else term.port for term in series.values()]

        def one_step(inner: Builder, now: OutPort, *ports: OutPort) -> list[OutPort]:
            given = [Term(inner, port) for port in ports]
            old = given[: self.states]
            named = dict(zip((*fixed, *series), given[self.states :], strict=True))
            named |= {name: named[name].take(now) for name in series}
            if "keep" in named:
                old = [state * named["keep"] for state in old]
            new = self.step(named["x"], old, named, self._functions(index))
            output = new[0]
            if (active := named.get("active")) is not None:
                output = active.select(output, 0)
                new = [active.select(*pair) for pair in zip(new, old, strict=True)]
            return [term.port for term in (*new, output)]

        carried, constant = ([term.port for term in terms] for terms in (initial, fixed.values()))
        *last, every = loop(b, x.size(0).port, carried, [*constant, *rows], one_step)
        if "lengths" in extras:  # As onnxruntime has it, an empty sequence has no last state.
            last = [(lengths > 0).select(state, 0).port for state in last]
        return [*last, build.flip(b, every, 0) if backwards else every]

    @staticmethod
    def summed_bias(b: Builder, biases: OutPort) -> OutPort:
        """The sum of the two halves of the last axis."""
        return b.add(Add(), *(half.port for half in _parts(Term(b, biases), 2)))


def _only_first_step_differs(keep: OutPort) -> bool:
    return keep.value is not None and bool((keep.value[1:] == 1).all())


def _parts(x: Term, count: int, axis: int = -1) -> list[Term]:
    size = x.port.dims[axis]
    assert isinstance(size, int)
    return x.split([size // count] * count, axis % x.port.rank)


def _times(x: Term, weights: Term) -> Term:
    return x.apply(MatMul(transpose_b=True), weights)


def _recur(hidden: Term, weights: Mapping[str, Term]) -> Term:
    return _times(hidden, weights["recurrence"]) + weights["bias"]


class RNN(Recurrent):
    """One gate."""

    gates = 1
    states = 1
    usual = ("Tanh",)

    def step(
        self, x: Term, states: Sequence[Term], weights: Mapping[str, Term], functions: Functions
    ) -> list[Term]:
        return [functions[0](x + _recur(states[0], weights))]


class GRU(Recurrent):
    """The gates are update, reset and hidden."""

    linear_before_reset: bool = False
    """Whether the reset gate scales the state after its weights and bias, rather than before."""
    gates = 3
    states = 1
    usual = ("Sigmoid", "Tanh")

    def step(
        self, x: Term, states: Sequence[Term], weights: Mapping[str, Term], functions: Functions
    ) -> list[Term]:
        (hidden,), (gate, squash), fed = states, functions, _parts(x, 3)
        if self.linear_before_reset:
            recurred = _parts(_recur(hidden, weights), 3)
            recurred[2] = recurred[2] * gate(fed[1] + recurred[1])
        else:
            matrices, biases = _parts(weights["recurrence"], 3, 0), _parts(weights["bias"], 3)
            recurred = [_times(hidden, matrices[i]) + biases[i] for i in range(2)]
            recurred.append(_times(hidden * gate(fed[1] + recurred[1]), matrices[2]) + biases[2])
        update = gate(fed[0] + recurred[0])
        return [(1 - update) * squash(fed[2] + recurred[2]) + update * hidden]


class LSTM(Recurrent):
    """The gates are input, output, forget and cell. The states are the hidden one and the cell."""

    coupled: bool = False
    """Whether the forget gate is 1 minus the input gate."""
    gates = 4
    states = 2
    usual = ("Sigmoid", "Tanh", "Tanh")

    def step(
        self, x: Term, states: Sequence[Term], weights: Mapping[str, Term], functions: Functions
    ) -> list[Term]:
        gates = x + _recur(states[0], weights)
        return self._unit(gates, states[1], weights.get("peepholes"), functions)

    def _unit(
        self, gates: Term, cell: Term, peepholes: Term | None, functions: Functions
    ) -> list[Term]:
        (gate, shape, squash), (*valves, candidate) = functions, _parts(gates, 4)
        peeks = [] if peepholes is None else _parts(peepholes, 3)

        def opened(index: int, cell: Term) -> Term:
            return gate(valves[index] + cell * peeks[index] if peeks else valves[index])

        admit = opened(0, cell)
        cell = (1 - admit if self.coupled else opened(2, cell)) * cell + admit * shape(candidate)
        return [opened(1, cell) * squash(cell), cell]

    @staticmethod
    def unit(b: Builder, gates: OutPort, cell: OutPort) -> list[OutPort]:
        """The next states of the usual form, given the four gates before their activations."""
        op = LSTM()
        return [t.port for t in op._unit(Term(b, gates), Term(b, cell), None, op._functions(0))]
