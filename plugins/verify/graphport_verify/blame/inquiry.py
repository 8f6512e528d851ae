"""From a failed verification to the node, the step and the way around it."""

import math
import shlex
from bisect import bisect_left
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from graphport import Context, Error
from graphport_verify.blame.conclusion import Blame, Step
from graphport_verify.blame.pieces import find_piece
from graphport_verify.blame.replay import Snapshot, replay
from graphport_verify.blame.search import Search, first_wrong, repeats
from graphport_verify.comparison import F32
from graphport_verify.judging import judge
from graphport_verify.reference import Reference
from graphport_verify.sessions import RemoteSession, RuntimeFailure
from graphport_verify.tracing import Reading, Readings, Trace
from graphport_verify.trials import trials
from graphport_verify.verdict import Verdict

_NOT_REPEATED = (
    "Converting the source again gives a model that passes, so this file was made from "
    "another source, or with other flags, plugins or versions."
)


def find_blame(
    verdict: Verdict, file: Path, reference: Reference, result: RemoteSession, context: Context
) -> Blame:
    """`context` has the options that made the file, as far as they are known."""
    with TemporaryDirectory(prefix="graphport-blame-") as folder:
        return _Inquiry(file, reference, result, Path(folder), context).conclude(verdict)


class _Inquiry:
    def __init__(
        self,
        file: Path,
        reference: Reference,
        result: RemoteSession,
        folder: Path,
        context: Context,
    ) -> None:
        self._reference, self._result = reference, result
        self._folder, self._context = folder, context
        self._file, self._target = file, ""
        self._blame = Blame()

    def conclude(self, given: Verdict) -> Blame:
        verdict, snapshots = self._repeat(given)
        trace = self._trace(verdict)
        written = trace.read(self._result, self._file, may_fail=bool(verdict.failure))
        if verdict is given:
            given.readings = written
        symptom = _symptom(verdict, written, trace)
        if snapshots is None:
            self._name_node(first_wrong(symptom, written, {}, trace), trace)
        else:
            self._search(verdict, snapshots, symptom, written, trace)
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
        fresh = self._judge(again.files[0])
        if fresh.passed:
            notes.append(_NOT_REPEATED)
            return verdict, None
        notes.append("This is about a fresh conversion, which is not the same file but fails too.")
        self._file = again.files[0]
        return fresh, again.snapshots

    def _judge(self, file: Path) -> Verdict:
        self._result.load(file, None)
        return judge(self._reference, self._result, self._context)

    def _trace(self, verdict: Verdict) -> Trace:
        if verdict.feeds:
            return Trace(self._reference, verdict.feeds[verdict.telling_trial], self._context)
        graph = self._reference.adaptation.graph
        feeds, _ = next(trials(graph, self._reference, self._context))
        return Trace(self._reference, feeds, self._context)

    def _search(
        self,
        verdict: Verdict,
        snapshots: list[Snapshot],
        symptom: Reading,
        written: Readings,
        trace: Trace,
    ) -> None:
        blame, context = self._blame, self._context
        owner = context.plugins.owners["graphport_writers", self._target]
        writer = Step("writer", self._target, owner)
        extraction = Snapshot(Step("extractor", ""), trace.extracted)
        search = Search([extraction, *snapshots], writer, trace, context)
        found = search.run(symptom, written, may_fail=bool(verdict.failure))
        culprit: Reading | None = found.culprit
        if found.steps == [writer]:
            culprit = self._in_the_file(found.culprit, written, trace)
        if culprit:
            self._name_node(culprit, trace)
        blame.steps = [self._extractor(trace) if s is extraction.step else s for s in found.steps]
        if symptom.error < F32.limit and blame.steps[0].kind != "fp16":
            blame.notes.append("An error this small can be rounding alone.")
        self._find_remedy()
        if len(blame.steps) > 1 and found.obstacle:
            blame.notes.append(f"These steps cannot be told apart: {found.obstacle}.")
        if culprit and (folder := context.options["save_piece"]):
            arguments = (trace, search.samples, self._result, self._target, self._folder, context)
            if piece := find_piece(culprit, *arguments):
                blame.piece = piece.save(folder)
                blame.notes.append(piece.describe(blame.piece))
            else:
                blame.notes.append("No piece was saved: none fails without the rest of the model.")

    def _in_the_file(self, culprit: Reading, written: Readings, trace: Trace) -> Reading | None:
        """A runtime does not fuse nodes whose results are asked for, which may hide its fault."""
        if culprit.tensor not in written:
            return None if math.isinf(culprit.error) and not written else culprit
        if repeats(written[culprit.tensor], culprit):
            return culprit
        self._blame.notes.append(
            "The error disappears when all inner tensors are read, "
            f"so {self._result.runtime} probably fuses or reorders these nodes wrongly."
        )
        behind = trace.names_behind(culprit.tensor)
        names, alone = [name for name in written if name in behind], {}

        def is_wrong(name: str) -> bool:
            try:
                alone.update(trace.read_only(self._result, self._file, [name]))
            except RuntimeFailure as failure:
                alone[name] = trace.failure(name, str(failure))
            return alone[name].differs

        at = bisect_left(names, True, key=is_wrong)
        return alone[names[at]] if at < len(names) else culprit

    def _name_node(self, culprit: Reading, trace: Trace) -> None:
        self._blame.tensor, self._blame.difference = culprit.tensor, str(culprit.difference)
        if maker := trace.source.producers.get(culprit.tensor):
            self._blame.node, self._blame.operator = maker.name, maker.op_type
            if unchecked := trace.unchecked_before(culprit.tensor):
                self._blame.notes.append(
                    f"{self._reference.runtime} gives no values for the {len(unchecked)} node(s) "
                    f"before it, from '{unchecked[0]}' on, so the fault may be in one of those."
                )
            if maker.bodies:
                self._blame.notes.append("The fault may be in any node of its nested graphs.")

    def _extractor(self, trace: Trace) -> Step:
        plugins, maker = self._context.plugins, trace.source.producers.get(self._blame.tensor)
        found = maker and plugins.extractor(trace.frontend, maker.op_type, maker.version)
        if not found or trace.unchecked_before(self._blame.tensor):
            return Step("extractor", "")
        return Step("extractor", found.op_type, plugins.owners["graphport_extractors", found.name])

    def _find_remedy(self) -> None:
        """A flag is recommended only after it was tried. One that helps also settles any doubt."""
        blame, outcomes = self._blame, {}
        for step in (step for step in blame.steps if step.is_pass):
            flag = shlex.join(["--disable", step.name])
            advice = "leave out --fp16" if step.kind == "fp16" else flag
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
        options = self._context.options
        side = self._context.scratch(disable=(*options["disable"], step.name))
        output = Path(mkdtemp(dir=self._folder), self._file.name)
        try:
            side.convert(self._reference.path, output, self._target)
            passed = self._judge(output).passed
        except Error as error:
            return f"then {error.cause}"
        return "" if passed else "verification still fails; add it, and blame again"


def _symptom(verdict: Verdict, written: Readings, trace: Trace) -> Reading:
    """The tensor whose error is to be explained. An output counts for more than an inner one."""
    differing = [reading for reading in written.values() if reading.differs]
    if differing and (trace.joints or verdict.failure):
        ends = {*trace.joints, *(output.name for output in verdict.outputs)}
        if verdict.failure:
            return differing[-1]
        return next((reading for reading in differing if reading.tensor in ends), differing[0])
    if stage := next((stage for stage in verdict.stages if stage.status == "differs"), None):
        return Reading(stage.name, stage.worst, stage.tolerance)
    trace.feed(())
    if not verdict.failure:
        trial, compared = verdict.telling_trial, (o for o in verdict.outputs if not o.random)
        readings = [Reading(o.name, o.differences[trial], o.tolerance) for o in compared]
        return max(readings, key=lambda reading: (reading.differs, reading.error))
    outputs = list(trace.reference.adaptation.graph.output_types)
    name = next((name for name in outputs if name not in written), outputs[0])
    return trace.failure(name, verdict.failure)
