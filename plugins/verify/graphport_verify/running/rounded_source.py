"""The source in its own runtime, fed with the weights that the conversion has rounded."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import graphport_ops as ops
from graphport import Array, Constant, Context, Graph, Interface, OutPort, SourceGraph
from graphport_verify.running.adaptation import Adaptation
from graphport_verify.running.reference import Reference


def rounded_tensors(adaptation: Adaptation, source: SourceGraph) -> dict[str, OutPort] | None:
    """The source's tensors to feed, unless that would leave it with weights of other values."""
    graph = adaptation.graph
    decompressed = [node.out_port() for node in graph.walk(ops.Decompress)]
    if not all(port.names for port in decompressed):
        return None
    named = {name: port for port in _with_transposes(decompressed) for name in port.names}
    fed = {name: port for name, port in named.items() if name in source.tensor_names}
    outputs = [source.aliases.get(name, name) for name in adaptation.plain.output_types]
    needed = source.needed(outputs, list(adaptation.plain.input_types))
    inner = (node for owner in needed for body in owner.bodies for node in body.walk())
    remaining, following = _origins(graph), set(fed)
    for node in (*needed, *inner):
        if not named.keys().isdisjoint(node.inputs):
            if named.keys() >= set(node.outputs):
                following.update(node.outputs)
            elif node.name not in remaining:
                return None  # It has been folded, from weights that were not yet rounded.
    # A runtime is fed no tensor of a nested graph.
    return fed if following >= named.keys() else None


def _with_transposes(ports: list[OutPort]) -> Iterator[OutPort]:
    while ports:
        yield (port := ports.pop())
        turned = (c.node for c in port.consumers if isinstance(c.node.op, ops.Transpose))
        ports += [node.out_port() for node in turned]


def _origins(graph: Graph) -> set[str]:
    computed = (n for n in graph.walk() if not isinstance(n.op, Constant | ops.Decompress))
    return {name for node in computed for name in node.origin}


def _values(port: OutPort) -> Array:
    if (stored := port.constant) is not None:
        return stored.array()
    return np.ascontiguousarray(port.node.evaluate(list(map(_values, port.node.sources)))[0])


class RoundedReference(Reference):
    """The weights are inputs to the runtime, but not in the interface that others see."""

    def __init__(
        self, path: Path, adaptation: Adaptation, weights: Mapping[str, OutPort], context: Context
    ) -> None:
        self._weights = weights
        super().__init__(path, adaptation, context)

    def _open(self) -> Interface:
        assert self._wanted
        if not self._process:  # It keeps them for every call and every cut.
            for name, port in self._weights.items():
                self._ask(("hold", name, _values(port)), None)
        inputs = {**self._wanted.inputs, **{n: port.type for n, port in self._weights.items()}}
        wanted = replace(self._wanted, inputs=inputs)
        opened: Interface = self._ask(("open", self.path, wanted), None)
        self._interface, self._is_open = replace(opened, inputs=self._wanted.inputs), True
        return self._interface

    def _call(self, method: str, feeds: Mapping[str, Array]) -> Sequence[Array]:
        # Asked for a tensor that it is fed, a runtime gives the one that it would have computed.
        pairs = zip(super()._call(method, feeds), self.interface.outputs, strict=True)
        return [_values(self._weights[n]) if n in self._weights else array for array, n in pairs]
