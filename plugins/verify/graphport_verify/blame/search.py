"""From a failed verification to the node and the step at fault, and a remedy."""

import math
import shlex
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from graphport import Context, Error, SourceNode
from graphport_verify.blame.bisection import GROWTH, Bisection, Suspects, first_wrong, reproduces
from graphport_verify.blame.nested import Interior
from graphport_verify.blame.replay import Replay, Snapshot, replay
from graphport_verify.blame.reproducer import find_reproducer
from graphport_verify.blame.result import TRIED, Blame, Step
from graphport_verify.blame.second_opinion import Question, Ruling, rule
from graphport_verify.blame.symptom import symptom_of, trace_of
from graphport_verify.comparing.inner_tensors import TensorDiff, TensorDiffs, Trace
from graphport_verify.comparing.metrics import F32
from graphport_verify.comparing.outputs import compare_outputs
from graphport_verify.comparing.verdict import Verdict
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure

_NOT_REPEATED = (
    "Converting the source again gives a model that passes, so this file was made from "
    "another source, or with other flags, plugins or versions."
)
_ITSELF = "No node of its nested graphs was found to differ, so it probably runs them wrongly."
_ANYWHERE = "The fault may be in any node of its nested graphs, whose values were not to be had."
_HIDDEN = "the error disappears when all inner tensors are read, so it probably fuses nodes wrongly"
_STALE = "a first run on the same inputs is right, so the result depends on earlier runs or chance"


@dataclass
class Search:
    """`_context` has the options that made the file, as far as they are known."""

    _file: Path
    _reference: Reference
    _result: RemoteSession
    _folder: Path
    _context: Context
    ruling: Ruling | None = None
    """Between the writer and the runtime."""
    again: Replay | None = None
    """A fresh conversion that fails too."""
    _blame: Blame = field(default_factory=Blame)
    _node: SourceNode | None = None
    _saw_inside: bool = False
    """The nested graphs of the node were compared."""
    _questions: list[Question] = field(default_factory=list)

    def conclude(self, given: Verdict) -> Blame:
        verdict = self._repeat(given)
        trace = trace_of(verdict, self._reference, self._context)
        written = trace.compare_all(self._result, self._file)
        if verdict is given:
            given.diffs = written
        symptom = self._measured_alike(symptom_of(verdict, written, trace), written, trace)
        if self.again:
            self._search(self.again, symptom, written, trace)
        else:
            self._name_node(first_wrong(symptom, written, {}, trace), trace)
        if self._node and self._node.bodies:
            self._blame.notes.append(_ITSELF if self._saw_inside else _ANYWHERE)
        if trace.limitation:
            self._blame.notes.append(f"Inner tensors were not compared: {trace.limitation}")
        return self._blame

    def _measured_alike(
        self, symptom: TensorDiff, written: TensorDiffs, trace: Trace
    ) -> TensorDiff:
        """A verdict scales channels by all its trials, so its error may exceed a trace's."""
        name, outputs = symptom.tensor, self._reference.adaptation.graph.output_types
        if name in outputs and name in written and symptom is not written[name]:
            with suppress(RuntimeFailure):
                given = [output for output in outputs if output in written]
                own = trace.compare(self._result, self._file, given)[name]
                if own.error > own.tolerance.limit / GROWTH:
                    return own
        return symptom

    def _repeat(self, verdict: Verdict) -> Verdict:
        """The failure to explain."""
        notes = self._blame.notes
        try:
            again = replay(self._reference.path, self._file, self._folder, self._context)
        except Error as error:
            notes.append(f"No step was found, because converting again fails: {error.cause}.")
            return verdict
        if not again.is_identical:
            if (fresh := self._verify(again.files[0])).passed:
                notes.append(_NOT_REPEATED)
                return verdict
            notes.append(
                "This is about a fresh conversion, which is not the same file but fails too."
            )
            self._file, verdict = again.files[0], fresh
        self.again = again
        return verdict

    def _verify(self, file: Path) -> Verdict:
        self._result.load(file, None)
        return compare_outputs(self._reference, self._result, self._context)

    def _search(
        self, again: Replay, symptom: TensorDiff, written: TensorDiffs, trace: Trace
    ) -> None:
        blame, context = self._blame, self._context
        owner = context.plugins.owner(context.plugins.writers[again.target])
        writer = Step("writer", again.target, owner)
        extraction = Snapshot(Step("extractor", ""), trace.extracted)
        found = Bisection([extraction, *again.snapshots], writer, trace).run(symptom, written)
        culprit: TensorDiff | None = found.culprit
        if writer in found.steps:
            culprit = self._in_the_file(found.culprit, written, trace)
        if culprit:
            self._name_node(culprit, trace)
            if self._node and self._node.bodies:
                self._look_inside(Interior(culprit, trace), found, again)
        blame.steps = [self._extractor(trace) if s is extraction.step else s for s in found.steps]
        if writer in found.steps:
            self._writer_or_runtime(culprit or found.culprit, written, trace)
        if symptom.error < F32.limit and not blame.steps[0].flag:
            blame.notes.append("An error this small can be rounding alone.")
        self._find_remedy(again.target)
        if len(found.steps) > 1 and len(blame.steps) > 1 and found.obstacle:
            blame.doubt = f"These steps cannot be told apart: {found.obstacle}."
        if culprit and (folder := context.options["save_piece"]):
            if piece := find_reproducer(culprit, trace, self._result, again.target, self._folder):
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
        upstream = trace.upstream_names(culprit.tensor)
        names, alone = [name for name in written if name in upstream], {}

        def is_wrong(name: str, *others: str) -> bool:
            try:
                alone[name] = trace.compare(self._result, self._file, [name, *others])[name]
            except RuntimeFailure as failure:
                alone[name] = trace.failure(name, str(failure))
            return alone[name].differs

        at = bisect_left(names, True, key=is_wrong)
        if at < len(names):
            self.ruling = self.ruling or Ruling("runtime", _HIDDEN)
            return alone[names[at]]
        outputs = self._reference.adaptation.graph.output_types
        others = (name for name in outputs if name in written and name != culprit.tensor)
        reason = _HIDDEN if is_wrong(culprit.tensor, *others) else _STALE
        self.ruling = self.ruling or Ruling("runtime", reason)
        return culprit

    def _look_inside(self, interior: Interior, found: Suspects, again: Replay) -> None:
        if found.wrong:
            fault = interior.in_graph(found.wrong, found.right)
        else:
            fault = interior.in_file(again, self._result)
        self._saw_inside = interior.was_compared
        if fault:
            self._node = fault.node
            fault.tell(self._blame)
            if fault.question:  # NumPy has run that part of the last graph, so no pass broke it.
                found.steps = found.steps[-1:]
                self._questions.append(fault.question)
            if fault.is_hidden:
                self.ruling = self.ruling or Ruling("runtime", _HIDDEN)

    def _writer_or_runtime(self, culprit: TensorDiff, written: TensorDiffs, trace: Trace) -> None:
        name, sample = culprit.tensor, trace.sample
        if not self.ruling and name in sample.values:
            # The culprit's own nodes first, since the others may lack a second implementation.
            right = (key for key in trace.upstream_names(name) if key in written and key != name)
            for fed in dict.fromkeys(((*trace.cut_points, *right), (*trace.cut_points,))):
                feeds = sample.feeds | {key: sample.values[key] for key in fed}
                question = Question(self._file, feeds, name, sample.values[name], culprit.tolerance)
                self._questions.append(question)
            self.ruling = rule(self._questions, self._result, self._context)
        blame, runtime = self._blame, Step("runtime", self._result.runtime)
        if not self.ruling:
            blame.steps.append(runtime)
            blame.doubt = "These cannot be told apart: there is no second opinion on that part."
            return
        blame.reason = self.ruling.reason
        if self.ruling.at_fault == "runtime":
            blame.steps = [runtime]

    def _name_node(self, culprit: TensorDiff, trace: Trace) -> None:
        self._blame.tensor, self._blame.difference = culprit.tensor, str(culprit.difference)
        if producer := trace.source.producers.get(culprit.tensor):
            self._node = producer
            self._blame.node, self._blame.operator = producer.name, producer.op_type
            if unchecked := trace.unchecked_before(culprit.tensor):
                self._blame.notes.append(
                    f"{self._reference.runtime} gives no values for the {len(unchecked)} node(s) "
                    f"before it, from '{unchecked[0]}' on, so the fault may be in one of those."
                )

    def _extractor(self, trace: Trace) -> Step:
        plugins, node = self._context.plugins, self._node
        found = node and plugins.extractor(trace.frontend, node.op_type, node.version)
        is_vague = not self._blame.inside and trace.unchecked_before(self._blame.tensor)
        if not found or is_vague or (node and node.bodies and not self._saw_inside):
            return Step("extractor", "")
        return Step("extractor", found.op_type, plugins.owner(found))

    def _find_remedy(self, target: str) -> None:
        """A flag is recommended only after it was tried. One that helps also settles any doubt."""
        blame, outcomes, disabled = self._blame, {}, self._context.options["disable"]
        for step in (s for s in blame.steps if s.kind not in ("extractor", "writer", "runtime")):
            advice = f"leave out {step.flag}" if step.flag else shlex.join(["--disable", step.name])
            if not (outcome := self._without((*disabled, step.name), target)):
                blame.steps, blame.remedy = [step], f"{advice} {TRIED}"
                blame.doubt = ""
                return
            outcomes[step] = f"{advice} is not enough: {outcome}"
        first = blame.steps[0]
        if first in outcomes:
            blame.remedy = outcomes[first]
        elif first.kind == "extractor":
            blame.remedy = "correct it, or replace it with an extractor that says overrides=True"
        elif disabled and not self._without((), target):
            blame.remedy = f"leave out --disable {TRIED}"
        elif first.kind == "runtime":
            blame.remedy = "try another version of the runtime, or another target"
        else:
            blame.remedy = "try another target"

    def _without(self, passes: tuple[str, ...], target: str) -> str:
        """What is still wrong when just these passes are disabled."""
        scratch = self._context.scratch(disable=passes)
        output = Path(mkdtemp(dir=self._folder), self._file.name)
        try:
            scratch.convert(self._reference.path, output, target)
            passed = self._verify(output).passed
        except Error as error:
            return f"then {error.cause}"
        return "" if passed else "verification still fails; add it, and blame again"
