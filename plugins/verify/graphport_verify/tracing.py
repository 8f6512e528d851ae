"""Comparing the inner tensors that a converted file shares, by name, with its source."""

import math
from collections.abc import Collection, Container, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from graphport import (
    Array,
    Constant,
    Context,
    Error,
    Graph,
    Interface,
    Node,
    OutPort,
    SourceGraph,
    TensorType,
)
from graphport_verify.analysis import Inexact, find_joints, inexactness_by_node
from graphport_verify.comparison import (
    DRIFT_FACTOR,
    F32,
    STAGE,
    Difference,
    Tolerance,
    from_options,
    tolerance_for,
)
from graphport_verify.inputs import Feeds, nudged, types_of
from graphport_verify.reference import Reference
from graphport_verify.sessions import RemoteSession, RuntimeFailure
from graphport_verify.tables import measure_output


@dataclass(frozen=True)
class Reading:
    """How far one tensor is from the source's."""

    tensor: str
    difference: Difference
    tolerance: Tolerance
    drift: float = 0
    """How far the source's own tensor moves when its inputs are off by one rounding."""

    @property
    def error(self) -> float:
        return self.difference.error

    @property
    def differs(self) -> bool:
        return self.error > max(self.tolerance.limit, DRIFT_FACTOR * self.drift)


Readings = dict[str, Reading]
"""By tensor, in the order in which the source computes them."""


def named_ports(graph: Graph) -> dict[str, OutPort]:
    """The graph's tensors, in the order of computing them. An input's own name is left out."""
    outputs = {node.name: node.in_port().source for node in graph.outputs}
    ports = {name: port for node in graph.nodes() for port in node.out_ports for name in port.names}
    inputs = {node.name for node in graph.inputs}
    return {name: port for name, port in (ports | outputs).items() if name not in inputs}


def nodes_behind(port: OutPort, given: Container[OutPort] = ()) -> set[Node]:
    """The nodes that compute a port from the `given` ones."""
    found, pending = {port.node}, [port.node]
    while pending:
        for source in pending.pop().sources:
            if source not in given and source.node not in found:
                found.add(source.node)
                pending.append(source.node)
    return found


@dataclass
class Sample:
    """Inputs, and the values that the source's runtime gives its tensors for them."""

    feeds: Feeds
    values: dict[str, Array] = field(default_factory=dict)


class Trace:
    """What every tensor of the source should be, and how closely."""

    def __init__(self, reference: Reference, feeds: Feeds, context: Context) -> None:
        context.progress("comparing inner tensors")
        self.reference = reference
        side = context.scratch(disable=tuple(context.plugins.passes))
        self.source: SourceGraph = side.read(reference.path)
        self.extracted = side.load(reference.path)
        """The graph as the extractors built it, before any pass."""
        self.frontend = side.frontend
        self.ports = named_ports(self.extracted)
        self.joints: list[str] = []
        """Where the right values are fed, so that noise and quantization errors do not spread."""
        self.limitation = ""
        """Why inner tensors were left out, if they were."""
        self._added = from_options(context)
        self._tolerances = self._find_tolerances()
        self._drifts: dict[str, float] = {}
        self._missing: set[str] = set()
        self.sample = Sample(feeds, self._fetch(feeds))
        self._find_drifts()

    def reading(self, name: str, got: Array, sample: Sample) -> Reading:
        expected, tolerance = sample.values[name], self._tolerances[name]
        is_inner = name not in self.reference.adaptation.graph.output_types
        if is_inner and got.squeeze().shape == expected.squeeze().shape:
            # Runtimes are free to hold an inner tensor in another type, or with more unit axes.
            got = got.reshape(expected.shape).astype(expected.dtype, copy=False)
        difference = measure_output(self.ports[name].node.op, got, expected, tolerance)
        return Reading(name, difference, tolerance, self._drifts.get(name, 0))

    def failure(self, name: str, reason: str) -> Reading:
        return Reading(name, Difference(math.inf, reason), self._tolerances.get(name, F32))

    def is_comparable(self, name: str, sample: Sample) -> bool:
        return name in self._tolerances and name in sample.values

    def feed(self, joints: Sequence[str]) -> None:
        self.joints = list(joints)
        self._tolerances = self._find_tolerances()

    def read(self, session: RemoteSession, file: Path, *, may_fail: bool) -> Readings:
        """Run a converted file, and measure every tensor that it has a name for.

        With `may_fail`, a tensor that its runtime cannot give is a fault of the file.
        """
        session.load(file, None)
        try:
            own = session.interface
        except RuntimeFailure:
            return {}
        if own.inputs.keys() != self.sample.feeds.keys():
            self.limitation = "the converted model has other names for its inputs"
            return {}
        inner = (self.sample.values.keys() & own.inner) - set(own.outputs)
        self.feed(list(find_joints(self.reference.adaptation.graph, inner)[1]))
        shared = inner | set(own.outputs)
        names = [n for n in self.ports if n in shared and self.is_comparable(n, self.sample)]
        # If the runtime fails, the longest run of tensors that it does give leads up to the cause.
        readings: Readings = {}
        count, failing, reason = len(names), len(names) + 1, ""
        while len(readings) < count and not any(r.differs for r in readings.values()):
            try:
                readings = self.read_only(session, file, names[:count])
            except RuntimeFailure as failure:
                failing, reason = count, f"{session.runtime} cannot compute it: {failure}"
            count = (len(readings) + failing) // 2
        if reason and not any(reading.differs for reading in readings.values()):
            name = names[len(readings)]
            if may_fail:
                readings[name] = self.failure(name, reason)
            else:
                self.limitation = f"{session.runtime} gives none from '{name}' on"
        return readings

    def read_only(self, session: RemoteSession, file: Path, names: Sequence[str]) -> Readings:
        feeds = self.sample.feeds | {name: self.sample.values[name] for name in self.joints}
        session.load(file, Interface(types_of(feeds), names))
        arrays = zip(names, session.run(feeds), strict=True)
        return {name: self.reading(name, array, self.sample) for name, array in arrays}

    def names_behind(self, name: str) -> set[str]:
        """The tensors that this one depends on, and itself."""
        nodes = self.source.needed([name], [joint for joint in self.joints if joint != name])
        return {name, *(read for node in nodes for read in node.reads)} - {*self.joints} | {name}

    def unchecked_before(self, name: str) -> list[str]:
        """The source nodes right before a tensor whose results the runtime did not give."""
        checked = [other for other in self.sample.values if other != name]
        nodes = self.source.needed([name], checked)
        return [node.name for node in nodes if self._missing.intersection(node.outputs)]

    def _fetch(self, feeds: Feeds) -> dict[str, Array]:
        reference, graph = self.reference, self.reference.adaptation.graph
        outputs = [name for name in self.ports if name in graph.output_types]
        names = [n for n, port in self.ports.items() if n in outputs or self._is_computed(n, port)]
        try:
            values = reference.values(names, feeds, set(names) - set(outputs))
        except (RuntimeFailure, Error) as failure:
            cause = failure.cause if isinstance(failure, Error) else failure
            self.limitation = f"{reference.runtime} does not give the source's: {cause}"
            values = reference.values(outputs, feeds)
        self._missing = {name for name in names if name not in values}
        if not reference.adaptation.batch_axes:
            return values
        # Sizes that the source computed for its own batch say nothing about another.
        kept = [n for n, port in named_ports(graph).items() if port.dtype.is_float] + outputs
        return {name: values[name] for name in kept if name in values}

    def _is_computed(self, name: str, port: OutPort) -> bool:
        """Whether a node computes it, rather than handing on a weight, and it is a plain array."""
        maker = self.source.producers.get(name)
        if maker is None or type(port.type) is not TensorType:
            return False
        is_weight = isinstance(port.node.op, Constant) and not (
            maker.inputs and maker.name in port.node.origin
        )
        return not is_weight and port.dtype.numpy.kind in "biuf"

    def _causes(self, fed: Collection[str]) -> dict[str, Inexact]:
        found: dict[str, Inexact] = {}
        for graph in (self.extracted, self.reference.adaptation.graph):
            ports = named_ports(graph)
            causes = inexactness_by_node(graph, {ports[name] for name in fed if name in ports})
            found |= {name: causes[port.node] for name, port in ports.items()}
        return found

    def _find_tolerances(self) -> dict[str, Tolerance]:
        def tolerance(cause: Inexact) -> Tolerance:
            found = tolerance_for(cause | self._added)
            return STAGE if self.joints and found is F32 else found

        causes = self._causes(self.joints).items()
        return {name: tolerance(cause) for name, cause in causes if Inexact.RANDOM not in cause}

    def _find_drifts(self) -> None:
        smooth = [name for name, cause in self._causes(()).items() if not cause & ~Inexact.HALF]
        try:
            moved = self.reference.values(self.sample.values, nudged(self.sample.feeds, F32.step))
        except (RuntimeFailure, Error):
            return
        self._drifts = {
            n: self.reading(n, moved[n], self.sample).error for n in smooth if n in moved
        }
