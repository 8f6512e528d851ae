"""The result of a verification, and its text."""

import math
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

    @property
    def worst(self) -> Difference:
        return max(self.differences, key=lambda difference: difference.error)

    @property
    def status(self) -> Literal["matches", "differs", "not comparable", "inconclusive"]:
        if self.random:
            return "not comparable"
        if self.worst.error > self.tolerance.limit:
            return "differs"
        return "matches" if any(item.conclusive for item in self.differences) else "inconclusive"

    @property
    def detail(self) -> str:
        if self.random:
            return "it depends on a random operator"
        if self.status == "inconclusive":
            return "the source's values are zero, empty or unstable; try real data with --inputs"
        if math.isinf(self.worst.error):
            return self.worst.note
        tolerance = f"{self.tolerance.precision} tolerance {self.tolerance.limit:.0e}"
        return f"error {self.worst.error:.1e} ({tolerance})"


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

    @property
    def trials(self) -> list[str]:
        """The input shapes of each trial."""
        return [" ".join(f"{n}{list(a.shape)}" for n, a in feeds.items()) for feeds in self.feeds]

    @property
    def trial_to_inspect(self) -> int:
        """The trial to look into: the smallest that shows a difference, and then the worst."""
        if self.failure:
            return len(self.feeds) - 1

        def rank(trial: int) -> tuple[bool, int, float]:
            errors = [(o.differences[trial].error, o) for o in self.outputs if not o.random]
            differs = any(error > output.tolerance.limit for error, output in errors)
            size = sum(array.size for array in self.feeds[trial].values())
            return not differs, size, -max((error for error, _ in errors), default=0)

        return min(range(len(self.feeds)), key=rank)

    @property
    def passed(self) -> bool:
        compared = (*self.outputs, *self.stages)
        return not self.failure and all(item.status != "differs" for item in compared)

    @property
    def headline(self) -> str:
        if not self.passed:
            return "FAILED"
        matched = sum(output.status == "matches" for output in self.outputs)
        if matched == len(self.outputs):
            return "Verified"
        return "Partly verified" if matched or self.stages else "Not verified"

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
            *(f"  tried {shapes}" for shapes in dict.fromkeys(self.trials) if shapes),
            *([f"  and {self.calls} calls in a row, with the state kept"] if self.calls else []),
            *(f"  {line}" for line in self.coverage.lines()),
            *closing,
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
