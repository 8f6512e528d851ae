"""Searching the steps of a conversion, and then its tensors, for the first that is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphport import Graph
from graphport_verify.blame.evaluation import evaluate_up_to, ops_before
from graphport_verify.blame.replay import Snapshot
from graphport_verify.blame.result import Step
from graphport_verify.comparing.inner_tensors import TensorDiff, TensorDiffs, Trace
from graphport_verify.comparing.metrics import DRIFT_FACTOR
from graphport_verify.running.adaptation import Sample

GROWTH = 20
"""An error that is not this many times an earlier one has probably grown from that."""


def reproduces(diff: TensorDiff, symptom: TensorDiff) -> bool:
    """Whether an error is of the size of the one to explain, which rounding would not be."""
    return diff.error >= min(symptom.error, 1) / 2


def first_wrong(
    symptom: TensorDiff, wrong: TensorDiffs, before: TensorDiffs, trace: Trace
) -> TensorDiff:
    """The tensor at which the error arises, among those that were better `before`."""
    upstream = trace.upstream_names(symptom.tensor)
    worse = [
        r
        for name, r in wrong.items()
        if name in upstream
        and r.error > DRIFT_FACTOR * max(r.drift, before[name].error if name in before else 0)
    ]
    first = next((r for r in worse if r.differs or reproduces(r, symptom)), symptom)
    upstream = trace.upstream_names(first.tensor)
    least = max(first.error, first.tolerance.limit) / GROWTH
    return next((r for r in worse if r.tensor in upstream and r.error > least), first)


@dataclass
class Suspects:
    """The steps after the last graph that is known to be right, up to one that is wrong."""

    steps: list[Step]
    culprit: TensorDiff
    obstacle: str
    """Why there are several."""
    right: tuple[Graph, Sample] | None
    """The last graph that is right, unless the extractors' is wrong already."""
    wrong: tuple[Graph, Sample] | None
    """The first that is wrong, unless only the file is."""


class Bisection:
    """Bisects the snapshots. The written file comes after the last, and is known to be wrong."""

    def __init__(self, snapshots: Sequence[Snapshot], writer: Step, trace: Trace) -> None:
        self._snapshots, self._trace = snapshots, trace
        self._steps = [*(snapshot.step for snapshot in snapshots), writer]
        self._right, self._wrong = -1, len(snapshots)
        self._before: TensorDiffs = {}
        self._after: TensorDiffs = {}
        self._obstacle = ""

    def run(self, symptom: TensorDiff, written: TensorDiffs) -> Suspects:
        self._after = written
        self._bisect(symptom, substitute=False)
        culprit = first_wrong(symptom, self._after, self._before, self._trace)
        if self._wrong - self._right > 1:
            # What NumPy could not run may have nothing to do with the first wrong tensor.
            self._bisect(culprit, substitute=True)
            culprit = first_wrong(culprit, self._after, self._before, self._trace)
        indices = range(self._right + 1, self._wrong + 1)
        touching = [at for at in indices if self._may_touch(at, culprit.tensor)] or indices
        steps = [*dict.fromkeys(self._steps[at] for at in touching)]
        return Suspects(steps, culprit, self._obstacle, *map(self._at, (self._right, self._wrong)))

    def _at(self, index: int) -> tuple[Graph, Sample] | None:
        if index not in range(len(self._snapshots)):
            return None
        return self._snapshots[index].graph, self._sample_for(index)[0]

    def _bisect(self, symptom: TensorDiff, *, substitute: bool) -> None:
        untried = list(range(self._right + 1, self._wrong))
        while untried:
            at = untried.pop(len(untried) // 2)
            self._trace.context.progress(f"blaming: {self._steps[at]}")
            sample, other_shapes = self._sample_for(at)
            graph = self._snapshots[at].graph
            found = evaluate_up_to(symptom.tensor, graph, self._trace, sample, substitute)
            diff = found.diffs.get(symptom.tensor)
            if diff is None:
                self._obstacle = found.obstacle or self._obstacle
            elif reproduces(diff, symptom) or (other_shapes and diff.differs):
                self._wrong, self._after = at, found.diffs
            else:
                self._right, self._before = at, found.diffs
            untried = [other for other in untried if self._right < other < self._wrong]

    def _sample_for(self, at: int) -> tuple[Sample, bool]:
        """The one with a snapshot's interface, and whether its inputs are yet to be resized."""
        later = {step.name for step in self._steps[at + 1 :]}
        options = self._trace.reference.adaptation.options
        done = next((i for i, o in enumerate(options) if later & {*o.needs}), len(options))
        return self._trace.samples[done], any(option.resizes for option in options[done:])

    def _may_touch(self, at: int, tensor: str) -> bool:
        if at in (0, len(self._snapshots)):
            return True
        old, new = (ops_before(tensor, s.graph) for s in self._snapshots[at - 1 : at + 1])
        return old != new
