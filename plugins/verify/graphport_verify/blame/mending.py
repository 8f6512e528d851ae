"""`--mend`: placing Barriers so that a runtime no longer fuses or moves nodes wrongly.

A Barrier gives its input, so the model means what it did wherever one stands.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

import graphport_ops as ops
from graphport import Context, Error, Graph, Node, OutPort
from graphport_verify.blame.replay import Replay
from graphport_verify.blame.result import Blame

_MOST_TRIES = 64
_NAMED = 4


def ports_of(graph: Graph) -> list[OutPort]:
    return [port for node in graph.walk() for port in node.out_ports if port.consumer_count]


def insert_barriers(graph: Graph, places: Iterable[int]) -> None:
    ports = ports_of(graph)
    for place in places:
        ports[place].insert(ops.Barrier())


class Mender:
    """`passes` verifies a file."""

    def __init__(self, again: Replay, passes: Callable[[Path], bool], context: Context) -> None:
        self._again, self._passes, self._context = again, passes, context
        self._ports = ports_of(again.graph)
        self._tries = 0

    def find(self, blame: Blame) -> list[int]:
        """Enough places, or none: around the guilty node, then further out, then everywhere."""
        for places in dict.fromkeys(map(self._places, self._regions(blame))):
            if places and self._helps(places):
                return list(places)
        return []

    def fewest(self, places: list[int]) -> list[int]:
        """Drop ever smaller runs of them, as long as the model passes."""
        size = len(places)
        while size > 1:
            size = (size + 1) // 2
            for run in [places[start : start + size] for start in range(0, len(places), size)]:
                rest = sorted(set(places).difference(run))
                if rest and self._tries < _MOST_TRIES and self._helps(rest):
                    places = rest
        return places

    def write(self, places: Iterable[int]) -> Path:
        graph = self._again.graph.copy()
        insert_barriers(graph, places)
        return self._again.write(graph)

    def describe(self, places: Collection[int]) -> str:
        ports = (self._ports[place] for place in places)
        names = (f"'{port.node.name}'" for port in ports)
        more = f" and {len(places) - _NAMED} more" if len(places) > _NAMED else ""
        what = "a Barrier" if len(places) == 1 else f"{len(places)} Barriers,"
        return f"{what} after {', '.join(islice(names, _NAMED))}{more}"

    def _helps(self, places: Collection[int]) -> bool:
        self._tries += 1
        self._context.progress(f"mending: trying {len(places)} Barrier(s)")
        try:
            file = self.write(places)
        except Error:
            return False
        try:
            return self._passes(file)
        finally:
            for written in file.parent.iterdir():  # Each has all the weights.
                written.unlink()

    def _regions(self, blame: Blame) -> Iterator[set[OutPort]]:
        guilty = {
            node
            for node in self._again.graph.walk()
            if blame.node in node.origin or any(blame.tensor in p.names for p in node.out_ports)
        }
        guilty.update(*(body.walk() for node in guilty for body in node.op.bodies.values()))
        varying = {port for port in self._ports if port.constant is None}
        yield _touching(guilty) & varying
        near = guilty
        for _ in range(2):
            ports = _touching(near) & varying
            near = {port.node for port in ports} | {c.node for p in ports for c in p.consumers}
        yield _touching(near) & varying
        yield varying
        # Some wrong fusions need a constant. Barriers on those cost most, so they come last.
        yield {port for port in _touching(guilty) if port in varying or port.dtype.is_float}

    def _places(self, region: set[OutPort]) -> tuple[int, ...]:
        return tuple(place for place, port in enumerate(self._ports) if port in region)


def _touching(nodes: Iterable[Node]) -> set[OutPort]:
    return {port for node in nodes for port in (*node.sources, *node.out_ports)}
