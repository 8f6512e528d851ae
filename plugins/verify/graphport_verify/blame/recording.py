"""Running branches and loops with NumPy, and keeping what happens inside them."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass

import numpy as np

import graphport_ops as ops
from graphport import Array, Constant, Graph, Node, OutPort, Parameter, Result
from graphport_verify.blame.evaluation import Compute
from graphport_verify.comparing.coverage import Branch, source_name

_MOST_VALUES = 2**16
"""Of one tensor, over all iterations. A value that begins below this limit is kept whole."""
_MOST_CALLS = 64


@dataclass(frozen=True)
class Event:
    """A named tensor was computed."""

    tensor: str
    node: Node
    values: Array
    place: str


@dataclass(frozen=True)
class Call:
    """A nested graph was run."""

    inputs: Sequence[Array]
    place: str
    depth: int


class Recorder:
    """A `Compute` that steps into If and Loop, and keeps the tensors that have these names."""

    def __init__(self, names: Container[str], compute: Compute = Node.evaluate) -> None:
        self.events: list[Event] = []
        self.calls: dict[Graph, list[Call]] = defaultdict(list)
        """The first calls of each nested graph."""
        self._names, self._compute = names, compute
        self._kept: Counter[str] = Counter()
        self._places: list[str] = []

    def __call__(self, node: Node, inputs: Sequence[Array]) -> Sequence[Array]:
        if isinstance(op := node.op, ops.If):
            side = "then_body" if inputs[0] else "else_body"
            arrays = self._run(op.bodies[side], inputs[1:], str(Branch(source_name(node), side)))
        elif isinstance(op, ops.Loop):
            arrays = self._loop(node, op, inputs)
        else:
            arrays = (
                [op.tensor.array()] if isinstance(op, Constant) else self._compute(node, inputs)
            )
        for port, array in zip(node.out_ports, arrays, strict=True):
            for name in port.names:
                if name in self._names and self._kept[name] < _MOST_VALUES:
                    self._kept[name] += array.size
                    self.events.append(Event(name, node, array, self._place))
        return arrays

    def vectors(self) -> dict[str, Array]:
        """The values of each tensor in a row, as a runner gives those of a nested one."""
        parts = defaultdict(list)
        for event in self.events:
            parts[event.tensor].append(event.values.ravel().astype(np.float64))
        return {name: np.concatenate(arrays) for name, arrays in parts.items()}

    @property
    def _place(self) -> str:
        return ", in ".join(reversed(self._places))

    def _loop(self, node: Node, op: ops.Loop, inputs: Sequence[Array]) -> Sequence[Array]:
        trips, going, *values = inputs
        steps: list[Sequence[Array]] = []
        while going and (trips < 0 or len(steps) < trips):
            place = f"iteration {len(steps)} of '{source_name(node)}'"
            going, *results = self._run(op.body, [np.array(len(steps)), *values], place)
            values[: op.carried] = results[: op.carried]
            steps.append(results[op.carried :])
        if not steps:
            return node.evaluate(inputs)
        return [*values[: op.carried], *map(np.stack, zip(*steps, strict=True))]

    def _run(self, body: Graph, inputs: Sequence[Array], place: str) -> Sequence[Array]:
        self._places.append(place)
        try:
            values: dict[OutPort, Array] = {
                node.out_port(): array for node, array in zip(body.inputs, inputs, strict=True)
            }
            for node in body.nodes():
                if not isinstance(node.op, Parameter | Result):
                    arrays = self(node, [values[source] for source in node.sources])
                    values.update(zip(node.out_ports, arrays, strict=True))
            if len(self.calls[body]) < _MOST_CALLS:
                self.calls[body].append(Call(inputs, self._place, len(self._places)))
        finally:
            self._places.pop()
        return [values[node.sources[0]] for node in body.outputs]
