"""For verification: carrying a source's state from one run to the next, in NumPy."""

from collections.abc import Iterable
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from graphport import Adapter, InputSpec, Node
from graphport_ops import Attention, Concat, Softmax, WriteVariable
from graphport_transforms.interface.adapters import Cut, Feeds, Run


class StateAdapter(Adapter):
    """Carries the state from each run of the source to the next."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.reset()

    def reset(self) -> None:
        self._state: Feeds = {}

    def run(self, feeds: Feeds, run_source: Run) -> Feeds:
        outputs = self.source.output_types
        given = self.context.options["state"].among(self.source.input_types)
        pairs = {name: out if out in outputs else f"{out}:0" for name, out in given.items()}
        kept = (variable for variable in self.converted.variables if variable.name in pairs)
        zeros = {v.name: np.zeros(v.initial.shape, v.initial.dtype.numpy) for v in kept}
        values = run_source(feeds | (self._state or zeros))
        self._state = {name: values[output] for name, output in pairs.items()}
        return values

    def source_interface(self, inputs: list[InputSpec], outputs: list[str]) -> Cut:
        pairs = self.context.options["state"].values
        return [*inputs, *map(InputSpec, pairs)], [*outputs, *dict.fromkeys(pairs.values())]


class StatefulAdapter(StateAdapter):
    """Feeds the source its own cache, in the order of `beam_idx`."""

    def run(self, feeds: Feeds, run_source: Run) -> Feeds:
        types, beams = self.source.input_types, feeds.pop("beam_idx")
        named = self.context.options["state"].among(types)
        writes = {
            n.op_as(WriteVariable).variable: n.name for n in self.converted.nodes(WriteVariable)
        }
        pairs = {v: out for v, out in writes.items() if v.name in types and v.name not in named}
        growing = {variable.name for variable in pairs if variable.initial.shape[0]}
        for variable in pairs:
            name, shape = variable.name, (len(beams), *variable.initial.shape[1:])
            feeds[name] = self._state.get(name, np.zeros(shape, variable.initial.dtype.numpy))
            if name in growing and self._state:
                feeds[name] = feeds[name][beams]
        for name in types.keys() - self.converted.input_types.keys() - {v.name for v in writes}:
            if name not in self.context.options["freeze"].among(types):  # It picks the branch.
                feeds[name] = np.full((1,) * len(types[name].shape or ()), bool(self._state))
        values = run_source(feeds)
        new = {variable.name: values[output] for variable, output in pairs.items()}
        self._state = new | {name: x for name, x in self._state.items() if name not in growing}
        return values

    def seeded_inputs(self, feeds: Feeds) -> Feeds:
        tokens, masks = self._roles
        for name in masks:
            feeds[name] = np.resize(feeds[name], feeds[tokens].shape[:2])
        return feeds | {"beam_idx": feeds["beam_idx"] % max(len(feeds["beam_idx"]), 1)}

    def calls_in_a_row(self, calls: list[Feeds]) -> list[Feeds]:
        """A mask also covers the tokens of the earlier calls."""
        return [
            feeds | {n: np.hstack([f[n] for f in calls[:count]]) for n in self._roles[1]}
            for count, feeds in enumerate(calls, 1)
        ]

    @cached_property
    def _roles(self) -> tuple[str, list[str]]:
        """The input with the new tokens, and those that only mask the first layer's attention."""
        graph = self.converted
        ends = (node.sources[0].node for node in graph.nodes(WriteVariable))
        joins = {node for node in ends if isinstance(node.op, Concat)}
        first = next(node for node in graph.nodes(Concat) if node in joins)
        before = _read_by([first])
        attending = (n for n in graph.nodes(Softmax, Attention) if first in _read_by([n]))
        masking = _read_by(list(islice(attending, 1))) - before
        tokens = (n.name for n in graph.inputs if n in before and n.out_port().rank > 1)
        masks = [n.name for n in graph.inputs if n in masking and n.out_port().rank == 2]
        return (name, masks) if (name := next(tokens, "")) else ("", [])

    def source_interface(self, inputs: list[InputSpec], outputs: list[str]) -> Cut:
        return [spec for spec in inputs if spec.name != "beam_idx"], []


def _read_by(nodes: Iterable[Node]) -> set[Node]:
    """The nodes, and all whose values they need."""
    found, pending = set[Node](), list(nodes)
    while pending:
        if (node := pending.pop()) not in found and not node.op.reads_shape:
            found.add(node)
            pending += (port.node for port in node.sources)
    return found
