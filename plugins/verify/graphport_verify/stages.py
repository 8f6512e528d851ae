"""Comparing stage by stage, where two correct runs of a whole model would differ.

One rounding that goes the other way spreads through all later quantizers, until the runs differ
by as much as a wrong weight would cause; and each runtime draws its own random numbers. So the
converted model is also run with the source's values fed to every quantizer, and in the place of
every random operator. Each stretch in between must then agree closely.
"""

from collections.abc import Collection, Sequence

import graphport_ops as ops
from graphport import Context, Graph, Interface, OutPort, Parameter
from graphport_verify.analysis import Inexact, inexactness
from graphport_verify.comparison import F16, STAGE, chosen, from_options, measure
from graphport_verify.inputs import Feeds
from graphport_verify.reference import Reference
from graphport_verify.sessions import RemoteSession
from graphport_verify.verdict import OutputVerdict


def compare_stages(
    graph: Graph,
    reference: Reference,
    result: RemoteSession,
    tried: Sequence[Feeds],
    context: Context,
) -> list[OutputVerdict]:
    surviving = result.interface.inner - set(result.interface.outputs)
    draws = [node.out_port() for node in graph.walk() if node.op.random]
    noise = _by_name([port for port in draws if port.node.graph is graph], surviving)
    quantized = [node.sources[0] for node in graph.nodes(ops.Quantize, ops.DynamicQuantize)]
    joints = noise | _by_name(quantized, surviving)
    if not joints or len(noise) < len(draws):
        return []
    floats = [name for name, type in graph.output_types.items() if type.dtype.is_float]
    fetched = [*joints, *(name for name in floats if name in result.interface.outputs)]
    half = any(Inexact.HALF in cause | from_options(context) for cause in inexactness(graph))
    stages = [
        OutputVerdict(n, chosen(F16 if half else STAGE, context)) for n in fetched[len(noise) :]
    ]
    if not stages:
        return []
    fed = graph.input_types | {name: port.type for name, port in joints.items()}
    with (
        Reference(reference.path, reference.adaptation, fetched, context) as source,
        RemoteSession(result.path, Interface(fed, fetched[len(noise) :]), context) as converted,
    ):
        _ = source.interface, converted.interface
        for feeds in tried:
            expected = source.run(feeds)
            got = converted.run(feeds | dict(zip(joints, expected, strict=False)))
            for stage, ours, theirs in zip(stages, got, expected[len(noise) :], strict=True):
                stage.differences.append(measure(ours, theirs, stage.tolerance))
    for stage in stages:
        # A fault shows in every trial, and a tie that rounds the other way only in some.
        stage.differences = [min(stage.differences, key=lambda d: (not d.telling, d.error))]
    return stages


def _by_name(ports: Sequence[OutPort], surviving: Collection[str]) -> dict[str, OutPort]:
    """Those of the ports that are activations, under names that the converted model still has."""
    named = {}
    for port in ports:
        name = next((name for name in port.names if name in surviving), None)
        if name and port.constant is None and not isinstance(port.node.op, Parameter):
            named[name] = port
    return named
