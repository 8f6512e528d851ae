"""The result of a verification, and its text."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from graphport_verify.blame.result import Blame
from graphport_verify.comparing.coverage import Coverage
from graphport_verify.comparing.inner_tensors import TensorDiffs
from graphport_verify.comparing.metrics import Difference, Tolerance
from graphport_verify.inputs.values import Feeds


@dataclass
class OutputVerdict:
    name: str
    tolerance: Tolerance
    differences: list[Difference] = field(default_factory=list)
    """One for each trial, and then for each consecutive call."""
    random: bool = False
    """The source itself gives other values on each run."""
    by_stages: bool = False
    """It cannot be compared directly, but every stage that leads to it agrees."""

    @property
    def worst(self) -> Difference:
        """Of those that count, if any do."""
        return max(self.differences, key=lambda item: (not item.excuse, item.error))

    @property
    def status(self) -> Literal["matches", "differs", "not comparable", "inconclusive"]:
        if self.random:
            return "not comparable"
        if self.worst.exceeds(self.tolerance):
            return "differs"
        return "matches" if any(item.conclusive for item in self.differences) else "inconclusive"

    @property
    def is_checked(self) -> bool:
        return self.by_stages or self.status in ("matches", "differs")

    @property
    def detail(self) -> str:
        if self.random:
            return "it depends on a random operator"
        worst, excused = self.worst, [item for item in self.differences if item.excuse]
        tolerance = f"({self.tolerance.precision} tolerance {self.tolerance.limit:.0e})"
        parts = [str(worst) if math.isinf(worst.error) else f"{worst} {tolerance}"]
        if self.status == "inconclusive":
            parts = ["the source's values are zero, empty or unstable; try real data with --inputs"]
        elif worst.excuse:
            parts = []
        for excuse in dict.fromkeys(item.excuse for item in excused):
            alike = [item for item in excused if item.excuse == excuse]
            largest = max(alike, key=lambda item: item.error)
            parts.append(f"in {len(alike)} trial(s) {largest}, but {excuse}")
        return "; ".join(parts)


@dataclass
class Verdict:
    """A `graphport.Finding`."""

    source_runtime: str
    converted_runtime: str
    outputs: list[OutputVerdict] = field(default_factory=list)
    feeds: list[Feeds] = field(default_factory=list, repr=False, compare=False)
    """The inputs of each trial."""
    stages: list[OutputVerdict] = field(default_factory=list)
    """Each subgraph between quantizers or random operators, fed with the source's values."""
    failure: str = ""
    """Why the converted model gave nothing to compare."""
    notes: list[str] = field(default_factory=list)
    diffs: TensorDiffs = field(default_factory=dict, repr=False)
    """With --blame or --report: the error of each tensor that both models have."""
    blame: Blame | None = None
    name: str = "verify"
    calls: int = 0
    """How many calls in a row followed the trials. Only a model with state that passes has any."""
    coverage: Coverage = field(default_factory=Coverage)
    extreme: frozenset[int] = frozenset()
    """The trials whose values the model need not be made for."""
    rounded: list[OutputVerdict] = field(default_factory=list)
    """Where the source's runtime takes no rounded weights: the file with them, against NumPy."""
    cost: list[str] = field(default_factory=list)
    """Lines on how far the rounding of weights has moved the outputs."""

    @property
    def trials(self) -> list[str]:
        """The input shapes of each trial."""
        return [" ".join(f"{n}{list(a.shape)}" for n, a in feeds.items()) for feeds in self.feeds]

    @property
    def trial_to_inspect(self) -> int:
        """The trial to look into: the smallest that shows a difference, and then the worst."""
        if self.failure:
            return len(self.feeds) - 1

        def rank(trial: int) -> tuple[bool, bool, int, float]:
            compared = [*self.outputs, *self.stages]
            found = [(o.differences[trial], o) for o in compared if o.differences[trial:]]
            counted = [(d, o) for d, o in found if not (o.random or d.excuse)]
            differs = any(d.exceeds(output.tolerance) for d, output in counted)
            size = sum(array.size for array in self.feeds[trial].values())
            worst = max((d.error for d, _ in counted), default=0)
            return not differs, trial in self.extreme, size, -worst

        return min(range(len(self.feeds)), key=rank)

    @property
    def passed(self) -> bool:
        compared = (*self.outputs, *self.stages, *self.rounded)
        return not self.failure and all(item.status != "differs" for item in compared)

    @property
    def conclusive(self) -> bool:
        """Whether every output was checked, directly or by stages."""
        return bool(self.failure) or all(output.is_checked for output in self.outputs)

    @property
    def headline(self) -> str:
        if not self.passed:
            return "FAILED"
        if not self.conclusive:
            return "Partly verified" if any(o.is_checked for o in self.outputs) else "Not verified"
        directly = all(output.status == "matches" for output in self.outputs)
        return "Verified" if directly else "Verified by stages"

    @property
    def runtimes(self) -> str:
        return f"{self.converted_runtime} against the source on {self.source_runtime}"

    def lines(self) -> list[str]:
        closing = [*self.notes, *(self.blame.lines() if self.blame else ())]
        if self.failure:
            return [f"FAILED: {self.failure}", *closing]
        width = max(len(output.name) for output in self.outputs)
        return [
            f"{self.headline}: {self.runtimes}",
            *(f"  {o.name:{width}}  {o.status}: {o.detail}" for o in self.outputs),
            *self._stage_lines(),
            *(
                f"  tried {shapes}{_times(n)}"
                for shapes, n in Counter(self.trials).items()
                if shapes
            ),
            *([f"  and {self.calls} calls in a row, with the state kept"] if self.calls else []),
            *(f"  {line}" for line in self.coverage.lines()),
            *closing,
            *(["With the rounded weights, against NumPy:"] if self.rounded else []),
            *(f"  {o.name:{width}}  {o.status}: {o.detail}" for o in self.rounded),
            *self.cost,
        ]

    def _stage_lines(self) -> list[str]:
        if not self.stages:
            return []
        faulty = (stage for stage in self.stages if stage.status == "differs")
        stage = next(faulty, max(self.stages, key=lambda stage: stage.worst.error))
        which = "first faulty" if stage.status == "differs" else "worst"
        return [
            f"  fed the source's random and quantized values, in {len(self.stages)} stage(s):",
            f"    the {which}, up to '{stage.name}', {stage.status}: {stage.detail}",
        ]


def _times(count: int) -> str:
    return f", {count} times" if count > 1 else ""
