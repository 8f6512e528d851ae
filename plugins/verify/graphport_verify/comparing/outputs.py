"""Running a source and its conversion on the same inputs."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import cycle, islice, product

import numpy as np

from graphport import Array, Context, Error, Interface
from graphport_verify.comparing.detections import measure_output
from graphport_verify.comparing.inexactness import Inexact, from_options, inexactness
from graphport_verify.comparing.metrics import DRIFT_FACTOR, Difference, chosen, tolerance_for
from graphport_verify.comparing.stages import compare_stages
from graphport_verify.comparing.verdict import OutputVerdict, Verdict
from graphport_verify.inputs.trials import trials
from graphport_verify.inputs.values import Feeds, perturbed
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure

_REPEATS = 12
_CONSECUTIVE_CALLS = 6


def compare_outputs(reference: Reference, result: RemoteSession, context: Context) -> Verdict:
    """Compare the source with the whole model that `result` has been given to load."""
    verdict = Verdict(reference.runtime, result.runtime)
    try:
        reference.fetch(reference.adaptation.graph.output_types)
    except RuntimeFailure as failure:
        cause = f"cannot verify, because {reference.runtime} cannot load the source: {failure}"
        raise Error(cause, "Convert it without --verify.").at(file=reference.path) from None
    try:
        if _run_trials(verdict, reference, result, context) and verdict.passed:
            verdict.stages = compare_stages(reference, result, verdict.feeds, context)
    except RuntimeFailure as failure:
        at = f" at {verdict.trials[-1]}" if verdict.trials else ""
        verdict.failure = f"{result.runtime} cannot run the converted model{at}: {failure}"
    except Error as error:
        raise error.at(file=reference.path) from None
    return verdict


def _run_trials(
    verdict: Verdict, reference: Reference, result: RemoteSession, context: Context
) -> bool:
    """Fill in the verdict, and tell whether both models have the same input names."""
    graph, plain = reference.adaptation.graph, reference.adaptation.plain
    own, theirs = Interface(graph.input_types, list(graph.output_types)), result.interface
    if (len(own.inputs), len(own.outputs)) != (len(theirs.inputs), len(theirs.outputs)):
        verdict.failure = (
            f"the source maps {list(own.inputs)} to {list(own.outputs)}, "
            f"but the converted model {list(theirs.inputs)} to {list(theirs.outputs)}"
        )
        return False
    # Position decides only where the target could not hold a name.
    by_name = own.inputs.keys() == theirs.inputs.keys()
    input_names = dict(zip(own.inputs, own.inputs if by_name else theirs.inputs, strict=True))
    causes = [cause | from_options(context) for cause in inexactness(graph)]
    producers = {n.name: n.in_port().source.node.op for n in (*graph.outputs, *plain.outputs)}
    for name, inexact in zip(own.outputs, causes, strict=True):
        verdict.outputs.append(OutputVerdict(name, chosen(tolerance_for(inexact), context)))

    def compare(calls: Sequence[Feeds], expected: Sequence[Sequence[Array]]) -> None:
        def rerun(epsilon: float) -> list[Sequence[Array]]:
            return _run_calls(reference, [perturbed(feeds, epsilon) for feeds in calls])

        got = _run_calls(result, [{input_names[n]: a for n, a in f.items()} for f in calls])
        moved = cache(rerun)
        for call, (index, output) in product(range(len(calls)), enumerate(verdict.outputs)):
            producer, tolerance = producers[output.name], output.tolerance
            right = expected[call][index]
            difference = measure_output(producer, got[call][index], right, tolerance)
            if difference.error > tolerance.limit and not output.random:
                if Inexact.RANDOM in causes[index]:
                    # The inputs may turn the noise off. Then the difference is real.
                    again = (_run_calls(reference, calls)[call][index] for _ in range(_REPEATS))
                    output.random = any(not np.array_equal(a, right) for a in again)
                drifted = moved(tolerance.epsilon)[call][index]
                drift = measure_output(producer, drifted, right, tolerance).error
                if difference.error <= DRIFT_FACTOR * drift < math.inf:
                    difference = Difference(0, conclusive=False)
            output.differences.append(difference)

    for feeds, expected in trials(reference, context):
        verdict.feeds.append(feeds)
        compare([feeds], [expected])
    if graph.variables and verdict.passed:
        calls = list(islice(cycle(verdict.feeds), _CONSECUTIVE_CALLS))
        verdict.calls = len(calls)
        compare(calls, _run_calls(reference, calls))
    return by_name


def _run_calls(session: RemoteSession, calls: Sequence[Feeds]) -> list[Sequence[Array]]:
    """The outputs of each call. The first starts from the initial state."""
    return [session.run(calls[0]), *map(session.resume, calls[1:])]
