"""From a failed verification to the node and the step at fault, and a remedy."""

import math
import shlex
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from graphport import Context, Error
from graphport_verify.blame.bisection import Bisection, first_wrong, reproduces
from graphport_verify.blame.replay import Snapshot, replay
from graphport_verify.blame.reproducer import find_reproducer
from graphport_verify.blame.result import Blame, Step
from graphport_verify.comparing.inner_tensors import TensorDiff, TensorDiffs, Trace
from graphport_verify.comparing.metrics import F32
from graphport_verify.comparing.outputs import compare_outputs
from graphport_verify.comparing.verdict import Verdict
from graphport_verify.inputs.trials import trials
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure

_NOT_REPEATED = (
    "Converting the source again gives a model that passes, so this file was made from "
    "another source, or with other flags, plugins or versions."
)


def wants_blame(context: Context) -> bool:
    return any(context.options[name] for name in ("blame", "save_piece"))


def diagnose(
    verdict: Verdict, file: Path, reference: Reference, result: RemoteSession, context: Context
) -> Verdict:
    """`context` has the options that made the file, as far as they are known."""
    with TemporaryDirectory(prefix="graphport-blame-") as folder:
        verdict.blame = _Diagnosis(file, reference, result, Path(folder), context).conclude(verdict)
    return verdict


@dataclass
class _Diagnosis:
    _file: Path
    _reference: Reference
    _result: RemoteSession
    _folder: Path
    _context: Context
    _target: str = ""
    _blame: Blame = field(default_factory=Blame)

    def conclude(self, given: Verdict) -> Blame:
        verdict, snapshots = self._repeat(given)
        if verdict.feeds:
            feeds = verdict.feeds[verdict.trial_to_inspect]
        else:
            feeds, _ = next(trials(self._reference, self._context))
        trace = Trace(self._reference, feeds, bool(verdict.failure), self._context)
        written = trace.compare_all(self._result, self._file)
        if verdict is given:
            given.diffs = written
        symptom = _symptom(verdict, written, trace)
        if snapshots is None:
            self._name_node(first_wrong(symptom, written, {}, trace), trace)
        else:
            self._search(snapshots, symptom, written, trace)
        if trace.limitation:
            self._blame.notes.append(f"Inner tensors were not compared: {trace.limitation}")
        return self._blame

    def _repeat(self, verdict: Verdict) -> tuple[Verdict, list[Snapshot] | None]:
        """The failure to explain, and the steps that lead to it if converting again fails too."""
        notes = self._blame.notes
        try:
            again = replay(self._reference.path, self._file, self._folder, self._context)
        except Error as error:
            notes.append(f"No step was found, because converting again fails: {error.cause}.")
            return verdict, None
        self._target = again.target
        if again.is_identical:
            return verdict, again.snapshots
        fresh = self._verify(again.files[0])
        if fresh.passed:
            notes.append(_NOT_REPEATED)
            return verdict, None
        notes.append("This is about a fresh conversion, which is not the same file but fails too.")
        self._file = again.files[0]
        return fresh, again.snapshots

    def _verify(self, file: Path) -> Verdict:
        self._result.load(file, None)
        return compare_outputs(self._reference, self._result, self._context)

    def _search(
        self, snapshots: list[Snapshot], symptom: TensorDiff, written: TensorDiffs, trace: Trace
    ) -> None:
        blame, context = self._blame, self._context
        owner = context.plugins.owner(context.plugins.writers[self._target])
        writer = Step("writer", self._target, owner)
        extraction = Snapshot(Step("extractor", ""), trace.extracted)
        found = Bisection([extraction, *snapshots], writer, trace).run(symptom, written)
        culprit: TensorDiff | None = found.culprit
        if found.steps == [writer]:
            culprit = self._in_the_file(found.culprit, written, trace)
        if culprit:
            self._name_node(culprit, trace)
        blame.steps = [self._extractor(trace) if s is extraction.step else s for s in found.steps]
        if symptom.error < F32.limit and not blame.steps[0].flag:
            blame.notes.append("An error this small can be rounding alone.")
        self._find_remedy()
        if len(blame.steps) > 1 and found.obstacle:
            blame.notes.append(f"These steps cannot be told apart: {found.obstacle}.")
        if culprit and (folder := context.options["save_piece"]):
            if piece := find_reproducer(culprit, trace, self._result, self._target, self._folder):
                blame.piece = piece.save(folder)
                blame.notes.append(f"{blame.piece}, {piece.description}")
            else:
                blame.notes.append("No piece was saved: none fails without the rest of the model.")

    def _in_the_file(
        self, culprit: TensorDiff, written: TensorDiffs, trace: Trace
    ) -> TensorDiff | None:
        """A runtime does not fuse nodes whose results are asked for, which may hide its fault."""
        if culprit.tensor not in written:
            return None if math.isinf(culprit.error) and not written else culprit
        if reproduces(written[culprit.tensor], culprit):
            return culprit
        self._blame.notes.append(
            "The error disappears when all inner tensors are read, "
            f"so {self._result.runtime} probably fuses or reorders these nodes wrongly."
        )
        upstream = trace.upstream_names(culprit.tensor)
        names, alone = [name for name in written if name in upstream], {}

        def is_wrong(name: str) -> bool:
            try:
                alone.update(trace.compare(self._result, self._file, [name]))
            except RuntimeFailure as failure:
                alone[name] = trace.failure(name, str(failure))
            return alone[name].differs

        at = bisect_left(names, True, key=is_wrong)
        return alone[names[at]] if at < len(names) else culprit

    def _name_node(self, culprit: TensorDiff, trace: Trace) -> None:
        self._blame.tensor, self._blame.difference = culprit.tensor, str(culprit.difference)
        if producer := trace.source.producers.get(culprit.tensor):
            self._blame.node, self._blame.operator = producer.name, producer.op_type
            if unchecked := trace.unchecked_before(culprit.tensor):
                self._blame.notes.append(
                    f"{self._reference.runtime} gives no values for the {len(unchecked)} node(s) "
                    f"before it, from '{unchecked[0]}' on, so the fault may be in one of those."
                )
            if producer.bodies:
                self._blame.notes.append("The fault may be in any node of its nested graphs.")

    def _extractor(self, trace: Trace) -> Step:
        plugins, producer = self._context.plugins, trace.source.producers.get(self._blame.tensor)
        found = producer and plugins.extractor(trace.frontend, producer.op_type, producer.version)
        if not found or trace.unchecked_before(self._blame.tensor):
            return Step("extractor", "")
        return Step("extractor", found.op_type, plugins.owner(found))

    def _find_remedy(self) -> None:
        """A flag is recommended only after it was tried. One that helps also settles any doubt."""
        blame, outcomes = self._blame, {}
        for step in (step for step in blame.steps if step.kind not in ("extractor", "writer")):
            advice = f"leave out {step.flag}" if step.flag else shlex.join(["--disable", step.name])
            if not (outcome := self._without(step)):
                blame.steps, blame.remedy = [step], f"{advice} (tried: verification then passes)"
                return
            outcomes[step] = f"{advice} is not enough: {outcome}"
        first = blame.steps[0]
        if first in outcomes:
            blame.remedy = outcomes[first]
        elif first.kind == "extractor":
            blame.remedy = "correct it, or replace it with an extractor that says overrides=True"
        else:
            blame.remedy = "try another target"
        if blame.steps[-1].kind == "writer":
            blame.notes.append(f"The fault may also be in {self._result.runtime}, which runs it.")

    def _without(self, step: Step) -> str:
        """What is still wrong when a pass is disabled."""
        scratch = self._context.scratch(disable=(*self._context.options["disable"], step.name))
        output = Path(mkdtemp(dir=self._folder), self._file.name)
        try:
            scratch.convert(self._reference.path, output, self._target)
            passed = self._verify(output).passed
        except Error as error:
            return f"then {error.cause}"
        return "" if passed else "verification still fails; add it, and blame again"


def _symptom(verdict: Verdict, written: TensorDiffs, trace: Trace) -> TensorDiff:
    """The tensor whose error is to be explained. An output counts for more than an inner one."""
    differing = [diff for diff in written.values() if diff.differs]
    if differing and (trace.cut_points or verdict.failure):
        ends = {*trace.cut_points, *(output.name for output in verdict.outputs)}
        if verdict.failure:
            return differing[-1]
        return next((diff for diff in differing if diff.tensor in ends), differing[0])
    if stage := next((stage for stage in verdict.stages if stage.status == "differs"), None):
        return TensorDiff(stage.name, stage.worst, stage.tolerance)
    trace.set_cut_points(())
    if not verdict.failure:
        trial, compared = verdict.trial_to_inspect, (o for o in verdict.outputs if not o.random)
        diffs = [TensorDiff(o.name, o.differences[trial], o.tolerance) for o in compared]
        return max(diffs, key=lambda diff: (diff.differs, diff.error))
    outputs = list(trace.reference.adaptation.graph.output_types)
    name = next((name for name in outputs if name not in written), outputs[0])
    return trace.failure(name, verdict.failure)
