"""Searching the steps of a conversion, and then its tensors, for the first that is wrong."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphport import Context
from graphport_verify.blame.conclusion import Step
from graphport_verify.blame.evaluating import Evaluation, evaluate_up_to, stretch_before
from graphport_verify.blame.replay import Snapshot
from graphport_verify.comparison import DRIFT_FACTOR
from graphport_verify.tracing import Reading, Readings, Sample, Trace

_GROWTH = 20
"""An error that is not this many times an earlier one has probably grown from that."""


def repeats(reading: Reading, symptom: Reading) -> bool:
    """Whether an error is of the size of the one to explain, which rounding would not be."""
    return reading.error >= min(symptom.error, 1) / 2


def first_wrong(symptom: Reading, wrong: Readings, before: Readings, trace: Trace) -> Reading:
    """The tensor at which the error arises, among those that were better `before`."""
    behind = trace.names_behind(symptom.tensor)
    worse = [
        r
        for name, r in wrong.items()
        if name in behind
        and r.error > DRIFT_FACTOR * max(r.drift, before[name].error if name in before else 0)
    ]
    first = next((r for r in worse if r.differs or repeats(r, symptom)), symptom)
    behind = trace.names_behind(first.tensor)
    least = max(first.error, first.tolerance.limit) / _GROWTH
    return next((r for r in worse if r.tensor in behind and r.error > least), first)


class Samples:
    """The inputs and right values for a graph before and after the passes that adapt it."""

    def __init__(self, trace: Trace) -> None:
        adaptation, self.final = trace.reference.adaptation, trace.sample
        values = {name: adaptation.to_source(name, a) for name, a in self.final.values.items()}
        self.unprocessed = self.plain = Sample(adaptation.for_source(self.final.feeds), values)
        if adaptation.batch_axes:
            self.plain = Sample(*trace.reference.first_turn(self.final.feeds))

    def before(self, later: Sequence[Step]) -> Sample:
        names = {step.name for step in later}
        if "batch" in names:
            return self.plain
        return self.unprocessed if "preprocessing" in names else self.final


@dataclass
class Suspects:
    """The steps after the last graph that is known to be right, up to one that is wrong."""

    steps: list[Step]
    culprit: Reading
    obstacle: str
    """Why there are several."""


class Search:
    """Bisects the snapshots. The written file comes after the last, and is known to be wrong."""

    def __init__(
        self, snapshots: Sequence[Snapshot], writer: Step, trace: Trace, context: Context
    ) -> None:
        self.samples = Samples(trace)
        self._snapshots, self._trace, self._context = snapshots, trace, context
        self._steps = [*(snapshot.step for snapshot in snapshots), writer]
        self._right, self._wrong = -1, len(snapshots)
        self._before: Readings = {}
        self._after: Readings = {}
        self._obstacle = ""

    def run(self, symptom: Reading, written: Readings, *, may_fail: bool) -> Suspects:
        self._after = written
        self._bisect(symptom, bridging=False, may_fail=may_fail)
        culprit = first_wrong(symptom, self._after, self._before, self._trace)
        if self._wrong - self._right > 1:
            # What NumPy could not run may have nothing to do with the first wrong tensor.
            self._bisect(culprit, bridging=True, may_fail=may_fail)
            culprit = first_wrong(culprit, self._after, self._before, self._trace)
        places = range(self._right + 1, self._wrong + 1)
        touching = [at for at in places if self._may_touch(at, culprit.tensor)] or places
        return Suspects(
            [*dict.fromkeys(self._steps[at] for at in touching)], culprit, self._obstacle
        )

    def _bisect(self, symptom: Reading, *, bridging: bool, may_fail: bool) -> None:
        untried = list(range(self._right + 1, self._wrong))
        while untried:
            at = untried.pop(len(untried) // 2)
            self._context.progress(f"blaming: {self._steps[at]}")
            sample = self.samples.before(self._steps[at + 1 :])
            found: Evaluation = evaluate_up_to(
                symptom.tensor,
                self._snapshots[at].graph,
                self._trace,
                sample,
                bridging=bridging,
                may_fail=may_fail,
            )
            reading = found.readings.get(symptom.tensor)
            other_batch = sample is self.samples.plain and sample is not self.samples.unprocessed
            if reading is None:
                self._obstacle = found.obstacle or self._obstacle
            elif repeats(reading, symptom) or (other_batch and reading.differs):
                self._wrong, self._after = at, found.readings
            else:
                self._right, self._before = at, found.readings
            untried = [other for other in untried if self._right < other < self._wrong]

    def _may_touch(self, at: int, tensor: str) -> bool:
        if at in (0, len(self._snapshots)):
            return True
        old, new = (stretch_before(tensor, s.graph) for s in self._snapshots[at - 1 : at + 1])
        return old != new
