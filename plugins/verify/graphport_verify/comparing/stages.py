"""Comparing stage by stage, where two correct runs of a whole model would differ.

One rounding that goes the other way spreads through all later quantizers, until the runs differ
by as much as a wrong weight would cause; and each runtime draws its own random numbers. So the
converted model is also run with the source's values fed to every quantizer, and in the place of
every random operator. Each stage in between must then agree closely.
"""

import math
from collections.abc import Mapping, Sequence

from graphport import Context, Interface, TensorType
from graphport_verify.comparing.inexactness import (
    Inexact,
    find_cut_points,
    from_options,
    inexactness,
)
from graphport_verify.comparing.metrics import F16, STAGE, Difference, chosen, measure
from graphport_verify.comparing.verdict import OutputVerdict
from graphport_verify.inputs.values import Feeds
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure


def compare_stages(
    reference: Reference, result: RemoteSession, tried: Sequence[Feeds], context: Context
) -> list[OutputVerdict]:
    """Leaves both sessions cut at the stages."""
    graph, own = reference.adaptation.graph, result.interface
    noise, cut_points = find_cut_points(graph, own.inner - set(own.outputs))
    if not cut_points or len(noise) < sum(node.op.random for node in graph.walk()):
        return []
    floats = [name for name, type in graph.output_types.items() if type.dtype.is_float]
    ends = [*list(cut_points)[len(noise) :], *(name for name in floats if name in own.outputs)]
    half = any(Inexact.HALF in cause | from_options(context) for cause in inexactness(graph))
    tolerance = chosen(F16 if half else STAGE, context)
    stages = [OutputVerdict(name, tolerance) for name in ends]
    if not stages:
        return []
    fed = graph.input_types | {name: port.type for name, port in cut_points.items()}
    reference.fetch([*noise, *ends])
    result.load(result.path, Interface(fed, ends))
    for feeds in tried:
        expected = reference.run(feeds)
        given = feeds | dict(zip(cut_points, expected, strict=False))
        try:
            got = result.run(given)
        except RuntimeFailure:
            if wrong := _wrong_noise_shape(noise, fed, given, result):
                return [OutputVerdict(wrong[0], tolerance, [wrong[1]])]
            raise
        for stage, ours, theirs in zip(stages, got, expected[len(noise) :], strict=True):
            stage.differences.append(measure(ours, theirs, stage.tolerance))
    for stage in stages:
        # A fault shows in every trial, and a tie that rounds the other way only in some.
        stage.differences = [min(stage.differences, key=lambda d: (not d.conclusive, d.error))]
    return stages


def _wrong_noise_shape(
    noise: Sequence[str], fed: Mapping[str, TensorType], given: Feeds, result: RemoteSession
) -> tuple[str, Difference] | None:
    """The first random tensor whose size, which the model computes, is not the source's."""
    for name in noise:
        result.load(result.path, Interface(fed, [name]))
        (drawn,) = result.run(given)
        if drawn.shape != given[name].shape:
            sizes = f"{list(drawn.shape)}, the source {list(given[name].shape)}"
            note = f"from the same earlier values, it asks for random numbers of shape {sizes}"
            return name, Difference(math.inf, note)
    return None
