"""What follows a failed verification: blaming a precision or a step, and then mending."""

import shutil
from contextlib import ExitStack
from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from graphport import Context, Graph, Report, Size
from graphport_verify import devices
from graphport_verify.blame.mending import Mender, insert_barriers
from graphport_verify.blame.precision import blame_precision
from graphport_verify.blame.replay import Replay
from graphport_verify.blame.result import TRIED, Blame, Step
from graphport_verify.blame.search import Search
from graphport_verify.blame.second_opinion import Ruling
from graphport_verify.comparing.outputs import compare_outputs
from graphport_verify.comparing.verdict import Verdict
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession

_BY_DEFAULT = "without --device and --runtime-option"


def wants_blame(context: Context) -> bool:
    return any(context.options[name] for name in ("blame", "save_piece", "mend"))


def diagnose(
    verdict: Verdict, file: Path, reference: Reference, result: RemoteSession, context: Context
) -> Verdict:
    """The verdict with its blame. If --mend has rewritten the file, it is the new one's."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="graphport-blame-")))
        case = _Case(file, reference, result, folder, stack, context)
        verdict.blame, again = case.blame(verdict)
        kinds = {step.kind for step in verdict.blame.steps}
        if again and "runtime" in kinds:
            return case.mend(verdict, verdict.blame, again)
        if context.options["mend"]:
            verdict.blame.notes.append("--mend does nothing here: it is for a runtime's faults.")
    return verdict


def record_mending(graph: Graph, report: Report) -> None:
    """Bring the conversion's own graph and report in line with the mended files."""
    verdict = report.findings.get("verify")
    if isinstance(verdict, Verdict) and verdict.blame and verdict.blame.barriers:
        insert_barriers(graph, verdict.blame.barriers)
        size = sum(file.stat().st_size for file in report.files)
        report.after = Size(dict(graph.operator_counts().most_common()), size)


def _is_good(verdict: Verdict) -> bool:
    return verdict.passed and verdict.conclusive


class _Case:
    def __init__(
        self,
        file: Path,
        reference: Reference,
        result: RemoteSession,
        folder: Path,
        stack: ExitStack,
        context: Context,
    ) -> None:
        self._file, self._reference, self._result = file, reference, result
        self._folder, self._stack, self._context = folder, stack, context

    def blame(self, verdict: Verdict) -> tuple[Blame, Replay | None]:
        """And a conversion that gives the same failure."""
        context, ruling = self._context, None
        if devices.is_chosen(context):
            is_lowered = context.options.get("device_precision", "f32") != "f32"
            option = context.plugins.runners[self._result.runtime].full_precision
            if is_lowered and option:
                settings = (*context.options["runtime_options"], tuple(option.split("=", 1)))
                if self._elsewhere(runtime_options=settings)[0].passed:
                    return self._precision(verdict, f"--runtime-option {option}"), None
            plain, session, scratch = self._elsewhere(device=None, runtime_options=())
            if not plain.passed:
                search = Search(self._file, self._reference, session, self._folder, scratch)
                blame = search.conclude(plain)
                blame.notes.append(f"It also fails {_BY_DEFAULT}, and this is about that run.")
                return blame, search.again
            if is_lowered and not option:
                return self._precision(verdict, f"run it {_BY_DEFAULT}"), None
            ruling = Ruling("runtime", f"the same file passes {_BY_DEFAULT}")
        search = Search(self._file, self._reference, self._result, self._folder, context, ruling)
        return search.conclude(verdict), search.again

    def mend(self, verdict: Verdict, blame: Blame, again: Replay) -> Verdict:
        """Without --mend, only find out whether it would help."""
        context = self._context
        mender = Mender(again, lambda file: _is_good(self._verify(file)), context)
        if not (places := mender.find(blame)):
            blame.notes.append("Barriers between its nodes do not help, so --mend cannot mend it.")
            return verdict
        blame.steps = [Step("runtime", self._result.runtime)]
        blame.doubt = ""
        blame.reason = blame.reason or "Barriers, which change no value, make the model pass"
        if not context.options["mend"]:
            blame.remedy = f"convert with --verify --mend {TRIED}"
            return verdict
        if not again.is_identical:
            blame.notes.append("--mend needs a conversion that gives the same file each time.")
            return verdict
        places = mender.fewest(places)
        file = mender.write(places)
        # The search has favoured what passes on the usual inputs, so others must agree.
        other = context.scratch(seed=(context.options["seed"] or 0) + 1)
        self._reference.release()
        with copy(self._reference) as reference:  # Each has its own plan of trials.
            self._result.load(file, None)
            holds = compare_outputs(reference, self._result, other).passed
        if not (holds and _is_good(mended := self._verify(file))):
            blame.notes.append("Barriers help on some inputs only, so --mend has changed nothing.")
            return verdict
        for written in file.parent.iterdir():  # The conversion's files are not yet in their place.
            shutil.move(written, self._file.with_name(written.name))
        blame.barriers, blame.remedy = places, f"--mend has put {mender.describe(places)}"
        mended.blame, mended.converted_runtime = blame, verdict.converted_runtime
        return mended

    def _verify(self, file: Path) -> Verdict:
        self._result.load(file, None)
        return compare_outputs(self._reference, self._result, self._context)

    def _elsewhere(self, **options: Any) -> tuple[Verdict, RemoteSession, Context]:
        """Verify the file in f32, with other settings for its runtime."""
        self._context.progress("blaming: running it in f32")
        scratch = self._context.scratch(device_precision="f32", **options)
        session = self._stack.enter_context(RemoteSession(self._file, None, scratch, deployed=True))
        return compare_outputs(self._reference, session, scratch), session, scratch

    def _precision(self, verdict: Verdict, advice: str) -> Blame:
        blame = blame_precision(verdict, self._file, self._reference, self._result, self._context)
        blame.remedy = f"{advice} {TRIED}"
        return blame
