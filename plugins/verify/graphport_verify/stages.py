"""Comparing a quantized model stage by stage.

One rounding that goes the other way spreads through all later quantizers, until two correct runs
differ by as much as a wrong weight would cause. So the converted model is also run with every
quantizer fed the source's own value. Each stretch between them must then agree closely.
"""

from collections.abc import Collection, Sequence

import graphport_ops as ops
from graphport import Context, Graph, Interface, OutPort, Parameter
from graphport_verify.analysis import Inexact, inexactness
from graphport_verify.comparison import F16, STAGE, chosen, measure
from graphport_verify.inputs import Feeds
from graphport_verify.sessions import RemoteSession
from graphport_verify.verdict import OutputVerdict


def compare_stages(
    graph: Graph,
    reference: RemoteSession,
    result: RemoteSession,
    tried: Sequence[Feeds],
    context: Context,
) -> list[OutputVerdict]:
    causes = inexactness(graph)
    joints = _joints(graph, result.interface.inner - set(result.interface.outputs))
    if not joints or any(Inexact.RANDOM in cause for cause in causes):
        return []
    floats = [name for name, type in graph.output_types.items() if type.dtype.is_float]
    ends = [*joints, *(name for name in floats if name in result.interface.outputs)]
    tolerance = chosen(F16 if any(Inexact.HALF in cause for cause in causes) else STAGE, context)
    stages = [OutputVerdict(name, tolerance) for name in ends]
    fed = graph.input_types | {name: port.type for name, port in joints.items()}
    with (
        RemoteSession(reference.path, Interface(graph.input_types, ends), context) as source,
        RemoteSession(result.path, Interface(fed, ends), context) as converted,
    ):
        _ = source.interface, converted.interface
        for feeds in tried:
            expected = source.run(feeds)
            got = converted.run(feeds | dict(zip(joints, expected, strict=False)))
            for stage, ours, theirs in zip(stages, got, expected, strict=True):
                stage.differences.append(measure(ours, theirs, tolerance))
    for stage in stages:
        # A fault shows in every trial, and a tie that rounds the other way only in some.
        stage.differences = [min(stage.differences, key=lambda d: (not d.telling, d.error))]
    return stages


def _joints(graph: Graph, surviving: Collection[str]) -> dict[str, OutPort]:
    """The activations that are quantized, where the converted model still has their names."""
    joints = {}
    for node in graph.nodes(ops.Quantize, ops.DynamicQuantize):
        port = node.in_port().source
        name = next((name for name in port.names if name in surviving), None)
        if name and port.constant is None and not isinstance(port.node.op, Parameter):
            joints[name] = port
    return joints
