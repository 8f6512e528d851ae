"""Running a source and its conversion on the same inputs."""

import math
from pathlib import Path

import numpy as np

from graphport import Context, Error, Graph, InputSpec, Interface
from graphport_verify.analysis import Inexact, inexactness
from graphport_verify.comparison import Difference, chosen, measure, tolerance_for
from graphport_verify.inputs import Feeds
from graphport_verify.sessions import RemoteSession, RuntimeFailure, require_runtimes
from graphport_verify.stages import compare_stages
from graphport_verify.trials import trials
from graphport_verify.verdict import OutputVerdict, Verdict

_DRIFT_FACTOR = 4
_REPEATS = 12


def verify_conversion(source: Path, converted: Path, context: Context) -> Verdict:
    """Check a file that was just written with the context's options."""
    context.progress("verifying")
    with RemoteSession(converted, None, context) as result:
        return _compare(source, context.scratch().load(source), result, context)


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
                return Verdict("", result.runtime, failure=f"the source has no tensor '{name}'")
        specs = [InputSpec(name, type.shape, type.dtype) for name, type in interface.inputs.items()]
        graph = context.scratch(inputs=specs, outputs=interface.outputs).load(source)
        verdict = _compare(source, graph, result, context)
    if absent := [name for name in whole.outputs if name not in interface.outputs]:
        verdict.notes.append(
            f"The converted model lacks the source's {', '.join(map(repr, absent))}."
        )
    return verdict


def _compare(source: Path, graph: Graph, result: RemoteSession, context: Context) -> Verdict:
    wanted = Interface(graph.input_types, [node.name for node in graph.outputs])
    with RemoteSession(source, wanted, context) as reference:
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
    reference: RemoteSession,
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
    causes = inexactness(graph)
    for name, inexact in zip(own.outputs, causes, strict=True):
        verdict.outputs.append(OutputVerdict(name, chosen(tolerance_for(inexact), context)))
    tried = []
    for feeds, expected in trials(graph, reference, context):
        tried.append(feeds)
        verdict.trials.append(" ".join(f"{name}{list(a.shape)}" for name, a in feeds.items()))
        got = result.run({input_names[name]: array for name, array in feeds.items()})
        for index, output in enumerate(verdict.outputs):
            difference = measure(got[index], expected[index], output.tolerance)
            if difference.error > output.tolerance.limit and not output.random:
                if Inexact.RANDOM in causes[index]:
                    # The inputs may turn the noise off. Then the difference is real.
                    again = (reference.run(feeds)[index] for _ in range(_REPEATS))
                    output.random = any(not np.array_equal(a, expected[index]) for a in again)
                nudged = reference.run(_nudged(feeds, output.tolerance.step))[index]
                drift = measure(nudged, expected[index], output.tolerance).error
                if difference.error <= _DRIFT_FACTOR * drift < math.inf:
                    difference = Difference(0, telling=False)
            output.differences.append(difference)
    return tried if by_name else []


def _nudged(feeds: Feeds, step: float) -> Feeds:
    """The inputs, off by a rounding error. What that does to an output is no fault of ours."""
    random = np.random.default_rng(0)
    return {
        name: (array * (1 + step * random.choice([-1, 1], array.shape))).astype(array.dtype)
        if array.dtype.kind == "f" and array.ndim > 1
        else array
        for name, array in feeds.items()
    }
