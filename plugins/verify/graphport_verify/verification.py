"""Verifying a file, and then looking deeper if --blame or --report asks for it."""

from pathlib import Path

from graphport import Context, Error
from graphport_verify.adaptation import Adaptation, given_options, source_specs, without_adaptation
from graphport_verify.blame.inquiry import find_blame
from graphport_verify.judging import judge
from graphport_verify.reference import Reference
from graphport_verify.sessions import RemoteSession, RuntimeFailure, require_runtimes
from graphport_verify.tracing import Trace
from graphport_verify.verdict import Verdict

_DETECTIONS = "detections"
_LATER_CALL = (
    "A first call matches, so the state that it leaves is wrong. --blame follows only one call: "
    "for it, make the state's new values outputs with --output."
)
_SAME_FLAGS = (
    "If it was converted with --mean, --scale, --reverse-channels, --layout, --batch, --freeze "
    "or --fp16, give verify the same flags."
)


def verify_conversion(source: Path, converted: Path, context: Context) -> Verdict:
    """Check a file that was just written with the context's options."""
    context.progress("verifying")
    with RemoteSession(converted, None, context) as result:
        return _compare(_load(source, context), source, result, context)


def verify_files(source: Path, converted: Path, context: Context) -> Verdict:
    """Check any two files. The source is cut and resized to the converted model's interface."""
    require_runtimes([source, converted], context)
    with RemoteSession(converted, None, context) as result:
        whole = context.scratch().read(source)
        try:
            interface = result.interface
        except RuntimeFailure as failure:
            cause = f"{result.runtime} cannot load it: {failure}"
            raise Error(cause, "Convert the model again.").at(file=converted) from None
        for name in (*interface.inputs, *interface.outputs):
            if name not in whole.tensor_names and name not in whole.aliases:
                return _without_counterpart(name, result)
        specs = source_specs(source, interface.inputs, interface.outputs, context)
        cut = context.scratch(inputs=specs, outputs=interface.outputs)
        try:
            adaptation = _load(source, cut)
        except Error as error:
            error.details += ("with the converted model's inputs", _SAME_FLAGS)
            raise
        verdict = _compare(adaptation, source, result, cut)
    if not verdict.passed and not (verdict.blame and verdict.blame.steps):
        verdict.notes.insert(0, _SAME_FLAGS)
    if absent := [name for name in whole.outputs if name not in interface.outputs]:
        verdict.notes.append(
            f"The converted model lacks the source's {', '.join(map(repr, absent))}."
        )
    return verdict


def _without_counterpart(name: str, result: RemoteSession) -> Verdict:
    if name == _DETECTIONS:
        raise Error(
            "cannot verify a model made with --pipeline-config: it takes a resized image and "
            f"gives the table '{name}', to which no output of the source corresponds",
            "To check the network itself, convert once with --verify and without that flag.",
        ).at(file=result.path)
    return Verdict("", result.runtime, failure=f"the source has no tensor '{name}'")


def _load(source: Path, context: Context) -> Adaptation:
    graph = context.scratch().load(source)
    plain = without_adaptation(context).load(source) if given_options(context) else graph
    return Adaptation(plain, graph, context)


def _compare(
    adaptation: Adaptation, source: Path, result: RemoteSession, context: Context
) -> Verdict:
    with Reference(source, adaptation, list(adaptation.graph.output_types), context) as reference:
        file, verdict = result.path, judge(reference, result, context)
        if verdict.calls and not verdict.passed and not verdict.stages:
            verdict.notes.append(_LATER_CALL)
        elif not verdict.passed and (context.options["blame"] or context.options["save_piece"]):
            verdict.blame = find_blame(verdict, file, reference, result, context)
        elif not verdict.passed:
            verdict.notes.append("Add --blame to find the node and the step at fault.")
        if context.options["report"] and verdict.feeds and not verdict.readings:
            trace = Trace(reference, verdict.feeds[verdict.telling_trial], context)
            verdict.readings = trace.read(result, file, may_fail=bool(verdict.failure))
            if trace.limitation:
                verdict.notes.append(f"Inner tensors were not compared: {trace.limitation}")
    return verdict
