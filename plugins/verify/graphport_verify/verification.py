"""Running a source and its conversion on the same inputs."""

import math
from pathlib import Path

import numpy as np

from graphport import Array, Context, Error, Graph, Op
from graphport_ops.detection import DetectionOutput
from graphport_verify.adaptation import Adaptation, given_options, source_specs, without_adaptation
from graphport_verify.analysis import Inexact, inexactness
from graphport_verify.comparison import (
    Difference,
    Tolerance,
    chosen,
    from_options,
    measure,
    tolerance_for,
)
from graphport_verify.inputs import Feeds
from graphport_verify.reference import Reference
from graphport_verify.sessions import RemoteSession, RuntimeFailure, require_runtimes
from graphport_verify.stages import compare_stages
from graphport_verify.tables import measure_tables
from graphport_verify.trials import trials
from graphport_verify.verdict import OutputVerdict, Verdict

_DRIFT_FACTOR = 4
_REPEATS = 12
_DETECTIONS = "detections"
_SAME_FLAGS = (
    "If it was converted with --mean, --scale, --reverse-channels, --layout, --batch, --freeze "
    "or --fp16, give verify the same flags."
)


def verify_conversion(source: Path, converted: Path, context: Context) -> Verdict:
    """Check a file that was just written with the context's options."""
    context.progress("verifying")
    with RemoteSession(converted, None, context) as result:
        return _compare(source, _load(source, context), result, context)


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
        try:
            adaptation = _load(source, context.scratch(inputs=specs, outputs=interface.outputs))
        except Error as error:
            error.details += ("with the converted model's inputs", _SAME_FLAGS)
            raise
        verdict = _compare(source, adaptation, result, context)
    if not verdict.passed:
        verdict.notes.append(_SAME_FLAGS)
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
    source: Path, adaptation: Adaptation, result: RemoteSession, context: Context
) -> Verdict:
    graph = adaptation.graph
    with Reference(source, adaptation, list(graph.output_types), context) as reference:
        verdict = Verdict(reference.runtime, result.runtime)
        try:
            _ = reference.interface
        except RuntimeFailure as failure:
            cause = f"cannot verify, because {reference.runtime} cannot load the source: {failure}"
            raise Error(cause, "Convert it without --verify.").at(file=source) from None
        try:
            tried = _run_trials(verdict, graph, reference, result, context)
            if tried and verdict.passed:
                verdict.stages = compare_stages(graph, reference, result, tried, context)
        except RuntimeFailure as failure:
            at = f" at {verdict.trials[-1]}" if verdict.trials else ""
            verdict.failure = f"{result.runtime} cannot run the converted model{at}: {failure}"
        except Error as error:
            raise error.at(file=source) from None
    return verdict


def _run_trials(
    verdict: Verdict,
    graph: Graph,
    reference: Reference,
    result: RemoteSession,
    context: Context,
) -> list[Feeds]:
    own, theirs = reference.interface, result.interface
    if (len(own.inputs), len(own.outputs)) != (len(theirs.inputs), len(theirs.outputs)):
        verdict.failure = (
            f"the source maps {list(own.inputs)} to {list(own.outputs)}, "
            f"but the converted model {list(theirs.inputs)} to {list(theirs.outputs)}"
        )
        return []
    # Position decides only where the target could not hold a name.
    by_name = own.inputs.keys() == theirs.inputs.keys()
    input_names = dict(zip(own.inputs, own.inputs if by_name else theirs.inputs, strict=True))
    causes = [cause | from_options(context) for cause in inexactness(graph)]
    makers = [node.in_port().source.node.op for node in reference.adaptation.plain.outputs]
    for name, inexact in zip(own.outputs, causes, strict=True):
        verdict.outputs.append(OutputVerdict(name, chosen(tolerance_for(inexact), context)))
    tried = []
    for feeds, expected in trials(graph, reference, context):
        tried.append(feeds)
        verdict.trials.append(" ".join(f"{name}{list(a.shape)}" for name, a in feeds.items()))
        got = result.run({input_names[name]: array for name, array in feeds.items()})
        for index, output in enumerate(verdict.outputs):
            difference = _measure(makers[index], got[index], expected[index], output.tolerance)
            if difference.error > output.tolerance.limit and not output.random:
                if Inexact.RANDOM in causes[index]:
                    # The inputs may turn the noise off. Then the difference is real.
                    again = (reference.run(feeds)[index] for _ in range(_REPEATS))
                    output.random = any(not np.array_equal(a, expected[index]) for a in again)
                nudged = reference.run(_nudged(feeds, output.tolerance.step))[index]
                drift = _measure(makers[index], nudged, expected[index], output.tolerance).error
                if difference.error <= _DRIFT_FACTOR * drift < math.inf:
                    difference = Difference(0, telling=False)
            output.differences.append(difference)
    return tried if by_name else []


def _measure(maker: Op, got: Array, expected: Array, tolerance: Tolerance) -> Difference:
    if isinstance(maker, DetectionOutput):
        return measure_tables(got, expected, tolerance, maker)
    return measure(got, expected, tolerance)


def _nudged(feeds: Feeds, step: float) -> Feeds:
    """The inputs, off by a rounding error. What that does to an output is no fault of ours."""
    random = np.random.default_rng(0)
    return {
        name: (array * (1 + step * random.choice([-1, 1], array.shape))).astype(array.dtype)
        if array.dtype.kind == "f" and array.ndim > 1
        else array
        for name, array in feeds.items()
    }
