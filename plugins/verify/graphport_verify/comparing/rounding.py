"""Verifying a model whose weights were rounded on request, and measuring what that cost."""

import math
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import graphport_ops as ops
from graphport import Context, Error, evaluate
from graphport_verify.comparing.measuring import Gauge
from graphport_verify.comparing.metrics import F32, measure
from graphport_verify.comparing.verdict import OutputVerdict, Verdict
from graphport_verify.inputs.values import Feeds
from graphport_verify.running.adaptation import Adaptation, given_options
from graphport_verify.running.reference import Reference
from graphport_verify.running.rounded_source import RoundedReference, rounded_tensors
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure

Compare = Callable[[Reference, RemoteSession, Context], Verdict]


def has_rounded_weights(adaptation: Adaptation) -> bool:
    return any(adaptation.graph.walk(ops.Decompress))


def verify_rounded(
    adaptation: Adaptation, source: Path, result: RemoteSession, context: Context, compare: Compare
) -> Verdict:
    """`compare` is the ordinary verification."""
    file, verdict = result.path, None
    if weights := rounded_tensors(adaptation, context.scratch().read(source)):
        with RoundedReference(source, adaptation, weights, context) as rounded:
            if _loads(rounded):
                verdict = compare(rounded, result, context)
                verdict.source_runtime += ", with the same rounded weights"
    verdict = verdict or _in_two_steps(adaptation, source, result, context, compare)
    if verdict.passed:
        result.load(file, None)
        with Reference(source, adaptation, context) as reference:
            verdict.cost = _cost(verdict, reference, result, context)
    return verdict


def _loads(reference: Reference) -> bool:
    try:
        reference.require_loadable()
    except Error:
        return False
    return True


def _in_two_steps(
    adaptation: Adaptation, source: Path, result: RemoteSession, context: Context, compare: Compare
) -> Verdict:
    """Verify a conversion that rounds nothing, and then the file against its graph in NumPy."""
    rounding = (option for option in given_options(context) if option.rounds_weights)
    exact = context.scratch(mend=False, **{o.name: o.value_of(None) for o in rounding})
    result.release()
    with TemporaryDirectory(prefix="graphport-verify-") as folder:
        file = Path(folder, result.path.name)
        exact.scratch().convert(source, file, context.target or None)
        with (
            Reference(source, Adaptation(source, exact), exact) as reference,
            RemoteSession(file, None, exact, deployed=True) as unrounded,
        ):
            verdict = compare(reference, unrounded, exact)
    verdict.notes.append(
        f"{verdict.source_runtime} cannot be given the rounded weights, "
        "so that was a conversion that leaves them as they are."
    )
    if verdict.passed:
        try:
            verdict.rounded = _against_numpy(verdict, adaptation, result, context)
        except RuntimeFailure as failure:
            verdict.failure = f"{result.runtime} cannot run the converted model: {failure}"
        except Error as error:
            error.details += ("as NumPy computed the model with its rounded weights",)
            raise
    return verdict


def _ordinary_trials(verdict: Verdict) -> dict[int, Feeds]:
    return {index: f for index, f in enumerate(verdict.feeds) if index not in verdict.extreme}


def _outputs(session: RemoteSession, adaptation: Adaptation, feeds: Feeds) -> Feeds:
    """Position decides only where the target could not hold a name."""
    graph, own = adaptation.graph, session.interface.inputs
    if own.keys() != feeds.keys():
        feeds = {new: feeds[old] for old, new in zip(graph.input_types, own, strict=True)}
    return dict(zip(graph.output_types, session.run(feeds), strict=True))


def _against_numpy(
    verdict: Verdict, adaptation: Adaptation, result: RemoteSession, context: Context
) -> list[OutputVerdict]:
    graph = adaptation.graph
    outputs = [replace(output, differences=[], by_stages=False) for output in verdict.outputs]
    for index, feeds in _ordinary_trials(verdict).items():
        arrays = evaluate(graph, [feeds[name] for name in graph.input_types])
        expected = dict(zip(graph.output_types, arrays, strict=True))
        gauge = Gauge(adaptation, [expected], context)
        found = gauge.measure(_outputs(result, adaptation, feeds), expected)
        for output, first in zip(outputs, verdict.outputs, strict=True):
            # Inputs on which the source is unstable are no better here.
            excuse = first.differences[index].excuse
            output.differences.append(replace(found[output.name], excuse=excuse))
    return [output for output in outputs if output.differences and not output.random]


def _cost(
    verdict: Verdict, reference: Reference, result: RemoteSession, context: Context
) -> list[str]:
    """How far the outputs of the largest ordinary trial are from the source's own."""
    trials = _ordinary_trials(verdict).values()
    if not (feeds := max(trials, key=lambda f: sum(a.size for a in f.values()), default=None)):
        return []
    adaptation = reference.adaptation
    try:
        got = _outputs(result, adaptation, feeds)
        result.release()
        reference.require_loadable()
        (expected,) = reference.values([feeds])
    except RuntimeFailure as failure:
        return [f"What the rounding costs was not measured: {failure}"]
    costs = {}
    for name in (output.name for output in verdict.outputs if not output.random):
        tolerance = replace(F32, root_mean_square=expected[name].dtype.kind not in "biu")
        costs[name] = measure(got[name], expected[name], tolerance)
    shown = list(costs)[:1] + sorted(list(costs)[1:], key=lambda name: -costs[name].error)[:2]
    inputs = "the given" if context.options["verify_inputs"] else "seeded"
    width = max(map(len, shown), default=0)
    return [
        f"The rounding costs, on {inputs} inputs (root mean square error, not judged):",
        *(
            f"  {name:{width}}  {cost.note if math.isinf(cost.error) else f'{cost.error:.2%}'}"
            for name in shown
            if (cost := costs[name])
        ),
        *(
            [f"  and no more in {len(costs) - len(shown)} other outputs"]
            * (len(costs) > len(shown))
        ),
    ]
