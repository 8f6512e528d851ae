"""Running a source and its conversion on the same inputs."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import product

import numpy as np

from graphport import Array, Context, Error
from graphport_verify.analysis import Inexact, inexactness
from graphport_verify.calls import in_a_row, run_calls
from graphport_verify.comparison import (
    DRIFT_FACTOR,
    Difference,
    chosen,
    from_options,
    tolerance_for,
)
from graphport_verify.inputs import Feeds, nudged
from graphport_verify.reference import Reference
from graphport_verify.sessions import RemoteSession, RuntimeFailure
from graphport_verify.stages import compare_stages
from graphport_verify.tables import measure_output
from graphport_verify.trials import trials
from graphport_verify.verdict import OutputVerdict, Verdict

_REPEATS = 12


def judge(reference: Reference, result: RemoteSession, context: Context) -> Verdict:
    """Compare the source with the whole model that `result` has been given to load."""
    graph = reference.adaptation.graph
    verdict = Verdict(reference.runtime, result.runtime)
    try:
        reference.fetch(list(graph.output_types))
        _ = reference.interface
    except RuntimeFailure as failure:
        cause = f"cannot verify, because {reference.runtime} cannot load the source: {failure}"
        raise Error(cause, "Convert it without --verify.").at(file=reference.path) from None
    try:
        if _run_trials(verdict, reference, result, context) and verdict.passed:
            verdict.stages = compare_stages(graph, reference, result, verdict.feeds, context)
    except RuntimeFailure as failure:
        at = f" at {verdict.trials[-1]}" if verdict.trials else ""
        verdict.failure = f"{result.runtime} cannot run the converted model{at}: {failure}"
    except Error as error:
        raise error.at(file=reference.path) from None
    return verdict


def _run_trials(
    verdict: Verdict, reference: Reference, result: RemoteSession, context: Context
) -> bool:
    """Fill in the verdict, and tell whether both models call their inputs the same."""
    graph, own, theirs = reference.adaptation.graph, reference.interface, result.interface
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
    makers = [node.in_port().source.node.op for node in reference.adaptation.plain.outputs]
    for name, inexact in zip(own.outputs, causes, strict=True):
        verdict.outputs.append(OutputVerdict(name, chosen(tolerance_for(inexact), context)))

    def compare(calls: Sequence[Feeds], expected: Sequence[Sequence[Array]]) -> None:
        def rerun(step: float) -> list[Sequence[Array]]:
            return run_calls(reference, [nudged(feeds, step) for feeds in calls])

        got = run_calls(result, [{input_names[n]: a for n, a in f.items()} for f in calls])
        moved = cache(rerun)
        for call, (index, output) in product(range(len(calls)), enumerate(verdict.outputs)):
            maker, right, tolerance = makers[index], expected[call][index], output.tolerance
            difference = measure_output(maker, got[call][index], right, tolerance)
            if difference.error > tolerance.limit and not output.random:
                if Inexact.RANDOM in causes[index]:
                    # The inputs may turn the noise off. Then the difference is real.
                    again = (run_calls(reference, calls)[call][index] for _ in range(_REPEATS))
                    output.random = any(not np.array_equal(a, right) for a in again)
                drifted = moved(tolerance.step)[call][index]
                drift = measure_output(maker, drifted, right, tolerance).error
                if difference.error <= DRIFT_FACTOR * drift < math.inf:
                    difference = Difference(0, telling=False)
            output.differences.append(difference)

    for feeds, expected in trials(graph, reference, context):
        verdict.feeds.append(feeds)
        compare([feeds], [expected])
    if graph.variables and verdict.passed:
        calls = in_a_row(verdict.feeds)
        verdict.calls = len(calls)
        compare(calls, run_calls(reference, calls))
    return by_name
