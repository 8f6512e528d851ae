"""The source in its own runtime, behind the converted model's interface."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from graphport import Array, Context, Graph, Interface, OutPort, Shape, Symbol
from graphport_ops import DetectionOutput
from graphport_verify.adaptation import Adaptation
from graphport_verify.inputs import Feeds
from graphport_verify.sessions import RemoteSession
from graphport_verify.tables import join_tables


class Reference(RemoteSession):
    def __init__(
        self, path: Path, adaptation: Adaptation, outputs: Sequence[str], context: Context
    ) -> None:
        super().__init__(path, Interface(adaptation.source_inputs, outputs), context)
        self.adaptation = adaptation
        self._outputs = outputs

    def fetch(self, outputs: Sequence[str], optional: Iterable[str] = ()) -> None:
        """From now on, give these tensors, without the `optional` ones that the runtime lacks."""
        if outputs != self._outputs:
            inputs, self._outputs = self.adaptation.source_inputs, outputs
            self.load(self.path, Interface(inputs, outputs, optional=frozenset(optional)))
            self._outputs = list(self.interface.outputs)

    @property
    def interface(self) -> Interface:
        own = super().interface
        inputs = {n: type for n, type in own.inputs.items() if n not in self.adaptation.frozen}
        return Interface(inputs, own.outputs, own.inner)

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        arrays = self._run_in_own_batches(self.adaptation.for_source(feeds))
        return list(map(self.adaptation.from_source, self._outputs, arrays))

    def resume(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        arrays = super().resume(self.adaptation.for_source(feeds))
        return list(map(self.adaptation.from_source, self._outputs, arrays))

    def values(self, names: Iterable[str], feeds: Feeds, optional: Iterable[str] = ()) -> Feeds:
        self.fetch(list(names), optional)
        return dict(zip(self._outputs, self.run(feeds), strict=True))

    def first_turn(self, feeds: Feeds) -> tuple[Feeds, Feeds]:
        """What the source itself is given first, and the tensors last fetched, in its own terms."""
        own = self._turns(self.adaptation.for_source(feeds))[0][0]
        return own, dict(zip(self._outputs, super().run(own), strict=True))

    def _turns(self, feeds: Feeds) -> tuple[list[Feeds], int, int]:
        """A source with a fixed batch takes the samples in turns. The last turn is filled up.

        Also gives the number of samples in each turn, and in all.
        """
        axes, types = self.adaptation.batch_axes, self.adaptation.plain.input_types
        stated = ((types[name].shape or ())[axis] for name, axis in axes.items())
        each = next((size for size in stated if isinstance(size, int)), None)
        total = next((feeds[name].shape[axis] for name, axis in axes.items()), None)
        if each is None or total is None or each == total:
            return [feeds], 1, 1
        turns = []
        for start in range(0, total, each):
            samples = range(start, start + each)
            part = {name: feeds[name].take(samples, axes[name], mode="clip") for name in axes}
            turns.append(feeds | part)
        return turns, each, total

    def _run_in_own_batches(self, feeds: Feeds) -> Sequence[Array]:
        parts_of_feeds, each, total = self._turns(feeds)
        turns = list(map(super().run, parts_of_feeds))
        if each == total:
            return turns[0]
        before, after = _ports(self.adaptation.plain), _ports(self.adaptation.graph)
        joined = []
        for name, parts in zip(self._outputs, zip(*turns, strict=True), strict=True):
            if name in before and isinstance(before[name].node.op, DetectionOutput):
                joined.append(join_tables(parts, each, total))
                continue
            old, new = (ports[name].shape if name in ports else None for ports in (before, after))
            new = new and self.adaptation.source_shape(name, new)
            joined.append(_joined(parts, _grown_axis(old, new), each, total))
        return joined


def _ports(graph: Graph) -> dict[str, OutPort]:
    ports = {name: port for node in graph.nodes() for port in node.out_ports for name in port.names}
    return ports | {node.name: node.in_port().source for node in graph.outputs}


def _grown_axis(old: Shape | None, new: Shape | None) -> int | None:
    """The axis that the batch changed. None for a tensor that is the same for any batch."""
    if old is None or new is None:
        return 0
    grown = [axis for axis, size in enumerate(old) if isinstance(size, int) and size != new[axis]]
    unknown = [axis for axis, size in enumerate(old) if isinstance(size, Symbol)]
    return next(iter(grown or unknown), None)


def _joined(parts: Sequence[Array], axis: int | None, each: int, total: int) -> Array:
    if axis is None or parts[0].ndim == 0:
        return parts[0]
    whole = np.concatenate(parts, axis)
    return whole.take(range(whole.shape[axis] * total // (each * len(parts))), axis)
