"""Comparing the inner tensors that a converted file shares, by name, with its source."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from graphport import Array, Constant, Context, Error, Graph, Interface, OutPort, TensorType
from graphport_verify.comparing.channels import Channels
from graphport_verify.comparing.detections import measure_output
from graphport_verify.comparing.inexactness import (
    Inexact,
    find_cut_points,
    from_options,
    inexactness_by_node,
)
from graphport_verify.comparing.metrics import (
    DRIFT_FACTOR,
    F32,
    STAGE,
    Difference,
    Tolerance,
    on_device,
    tolerance_for,
)
from graphport_verify.inputs.values import Feeds, perturbed, types_of
from graphport_verify.running.adaptation import Sample
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure


@dataclass(frozen=True)
class TensorDiff:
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
        return self.difference.exceeds(self.tolerance) and self.error > DRIFT_FACTOR * self.drift


TensorDiffs = dict[str, TensorDiff]
"""By tensor, in the order in which the source computes them."""


def named_ports(graph: Graph) -> dict[str, OutPort]:
    """The graph's tensors, in the order of computing them. An input's own name is left out."""
    outputs = {node.name: node.in_port().source for node in graph.outputs}
    ports = {name: port for node in graph.nodes() for port in node.out_ports for name in port.names}
    inputs = {node.name for node in graph.inputs}
    return {name: port for name, port in (ports | outputs).items() if name not in inputs}


class Trace:
    """What every tensor of the source should be, and how closely."""

    def __init__(self, reference: Reference, feeds: Feeds, crashed: bool, context: Context):
        context.progress("comparing inner tensors")
        self.reference, self.context = reference, context
        self.crashed = crashed
        """The converted model did not run, so a tensor that cannot be computed is a fault."""
        scratch = context.scratch(disable=tuple(context.plugins.passes))
        self.source = scratch.read(reference.path)
        self.extracted = scratch.load(reference.path)
        """The graph as the extractors built it, before any pass."""
        self.frontend = scratch.frontend
        self.ports = named_ports(self.extracted)
        for node in reference.adaptation.graph.outputs:  # An option may add some.
            self.ports.setdefault(node.name, node.in_port().source)
        self.cut_points: list[str] = []
        """Where the right values are fed, so that noise and quantization errors do not spread."""
        self.limitation = ""
        """Why inner tensors were left out, if they were."""
        self._tolerances = self._find_tolerances()
        self._drifts: dict[str, float] = {}
        self._missing: set[str] = set()
        self.samples = self._fetch(feeds)
        """Those of the plain source, and then after each adapter."""
        self.sample = self.samples[-1]
        self._find_drifts()

    def diff(self, name: str, got: Array, sample: Sample) -> TensorDiff:
        expected, tolerance = sample.values[name], self._tolerances[name]
        is_inner = name not in self.reference.adaptation.graph.output_types
        if is_inner and got.squeeze().shape == expected.squeeze().shape:
            # Runtimes are free to hold an inner tensor in another type, or with more unit axes.
            got = got.reshape(expected.shape).astype(expected.dtype, copy=False)
        # A small channel of an output may go wrong a few nodes earlier.
        outputs = (sample.values.get(n) for n in self.reference.adaptation.graph.output_types)
        like_output = any(a is not None and a.shape == expected.shape for a in outputs)
        channels = Channels([expected]) if like_output else None
        difference = measure_output(self.ports[name].node.op, got, expected, tolerance, channels)
        return TensorDiff(name, difference, tolerance, self._drifts.get(name, 0))

    def failure(self, name: str, reason: str) -> TensorDiff:
        return TensorDiff(name, Difference(math.inf, reason), self._tolerances.get(name, F32))

    def is_comparable(self, name: str, sample: Sample) -> bool:
        return name in self._tolerances and name in sample.values

    def set_cut_points(self, cut_points: Sequence[str]) -> None:
        self.cut_points = list(cut_points)
        self._tolerances = self._find_tolerances()

    def compare_all(self, session: RemoteSession, file: Path) -> TensorDiffs:
        """Run a converted file, and measure every tensor that it has a name for."""
        session.load(file, None)
        try:
            own = session.interface
        except RuntimeFailure:
            return {}
        if own.inputs.keys() != self.sample.feeds.keys():
            self.limitation = "the converted model has other names for its inputs"
            return {}
        inner = (self.sample.values.keys() & own.inner) - set(own.outputs)
        self.set_cut_points(list(find_cut_points(self.reference.adaptation.graph, inner)[1]))
        shared = inner | set(own.outputs)
        names = [n for n in self.ports if n in shared and self.is_comparable(n, self.sample)]
        # If the runtime fails, the longest run of tensors that it does give leads up to the cause.
        diffs: TensorDiffs = {}
        count, failing, reason = len(names), len(names) + 1, ""
        while len(diffs) < count and not any(diff.differs for diff in diffs.values()):
            try:
                diffs = self.compare(session, file, names[:count])
            except RuntimeFailure as failure:
                failing, reason = count, f"{session.runtime} cannot compute it: {failure}"
            count = (len(diffs) + failing) // 2
        if reason and not any(diff.differs for diff in diffs.values()):
            name = names[len(diffs)]
            if self.crashed:
                diffs[name] = self.failure(name, reason)
            else:
                self.limitation = f"{session.runtime} gives none from '{name}' on"
        return diffs

    def compare(self, session: RemoteSession, file: Path, names: Sequence[str]) -> TensorDiffs:
        feeds = self.sample.feeds | {name: self.sample.values[name] for name in self.cut_points}
        session.load(file, Interface(types_of(feeds), names))
        arrays = zip(names, session.run(feeds), strict=True)
        return {name: self.diff(name, array, self.sample) for name, array in arrays}

    def upstream_names(self, name: str) -> set[str]:
        """The tensors that this one depends on, and itself."""
        nodes = self.source.needed([name], [cut for cut in self.cut_points if cut != name])
        return {name} | {read for node in nodes for read in node.reads} - {*self.cut_points}

    def unchecked_before(self, name: str) -> list[str]:
        """The source nodes right before a tensor whose results the runtime did not give."""
        checked = [other for other in self.sample.values if other != name]
        nodes = self.source.needed([name], checked)
        return [node.name for node in nodes if self._missing.intersection(node.outputs)]

    def _fetch(self, feeds: Feeds) -> list[Sample]:
        reference, graph = self.reference, self.reference.adaptation.graph
        outputs = list(graph.output_types)
        names = [n for n, port in self.ports.items() if n in outputs or self._is_computed(n, port)]
        try:
            samples = reference.samples(names, feeds, set(names) - set(outputs))
        except (RuntimeFailure, Error) as failure:
            cause = failure.cause if isinstance(failure, Error) else failure
            self.limitation = f"{reference.runtime} does not give the source's: {cause}"
            samples = reference.samples(outputs, feeds)
        self._missing = set(names) - samples[0].values.keys()
        if not any(option.resizes for option in reference.adaptation.options):
            return samples
        # Sizes that the source computed for its own input shapes say nothing about others.
        kept = [n for n, port in named_ports(graph).items() if port.dtype.is_float] + outputs
        return [Sample(s.feeds, {n: s.values[n] for n in kept if n in s.values}) for s in samples]

    def _is_computed(self, name: str, port: OutPort) -> bool:
        """Whether a node computes it, rather than passing on a weight, and it is a plain array."""
        producer = self.source.producers.get(name)
        if producer is None or type(port.type) is not TensorType:
            return False
        is_weight = isinstance(port.node.op, Constant) and not (
            producer.inputs and producer.name in port.node.origin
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
        added = from_options(self.context)

        def tolerance(cause: Inexact) -> Tolerance:
            found = on_device(tolerance_for(cause | added), self.context)
            return STAGE if self.cut_points and found is F32 else found

        causes = self._causes(self.cut_points).items()
        return {name: tolerance(cause) for name, cause in causes if Inexact.RANDOM not in cause}

    def _find_drifts(self) -> None:
        smooth = [name for name, cause in self._causes(()).items() if not cause & ~Inexact.HALF]
        feeds, values = perturbed(self.sample.feeds, F32.epsilon), self.sample.values
        with suppress(RuntimeFailure, Error):
            moved = self.reference.samples(values, feeds)[-1].values
            compared = (name for name in smooth if name in values and name in moved)
            self._drifts = {n: self.diff(n, moved[n], self.sample).error for n in compared}
