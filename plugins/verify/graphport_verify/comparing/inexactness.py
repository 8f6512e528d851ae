"""What makes two correct runtimes disagree on a tensor: 16-bit floats, quantizers and noise."""

from collections.abc import Container, Iterable, Mapping
from enum import Flag, auto

import graphport_ops as ops
from graphport import Constant, Context, DType, Graph, Node, OutPort, Parameter, Variable
from graphport_verify.running.adaptation import given_options


class Inexact(Flag):
    """What, upstream of an output, makes two correct runtimes disagree."""

    NOTHING = 0
    HALF = auto()
    QUANTIZED = auto()
    RANDOM = auto()


def from_options(context: Context) -> Inexact:
    """What the conversion added to the source's own inexactness."""
    return (
        Inexact.HALF if any(o.half_precision for o in given_options(context)) else Inexact.NOTHING
    )


def inexactness(graph: Graph) -> list[Inexact]:
    """For each output of the graph."""
    found = inexactness_by_node(graph)
    return [found[node] for node in graph.outputs]


def inexactness_by_node(graph: Graph, fed: Container[OutPort] = ()) -> dict[Node, Inexact]:
    """Where both models are `fed` the same values, they draw and quantize alike."""
    stored: dict[Variable, Inexact] = {}
    while True:  # What a call leaves in a variable reaches the next call.
        found, before = _in_one_call(graph, fed, stored), stored
        stored = {v: cause for node, cause in found.items() for v in node.effects.writes}
        if stored == before:
            return found


def _in_one_call(
    graph: Graph, fed: Container[OutPort], stored: Mapping[Variable, Inexact]
) -> dict[Node, Inexact]:
    found: dict[Node, Inexact] = {}
    for node in graph.nodes():
        sources = node.sources
        found[node] = _own_inexactness(node)
        for variable in node.effects.reads:
            found[node] |= stored.get(variable, Inexact.NOTHING)
        if sources and sources[0] in fed and not node.op.bodies:
            found[node] &= ~Inexact.QUANTIZED
        for source in sources:
            found[node] |= (
                found[source.node] & Inexact.HALF if source in fed else found[source.node]
            )
    return found


def _own_inexactness(node: Node) -> Inexact:
    own = Inexact.RANDOM if node.op.random else Inexact.NOTHING
    if isinstance(node.op, ops.Quantize | ops.DynamicQuantize):
        own |= Inexact.QUANTIZED
    if not isinstance(node.op, Constant | Parameter):
        if any(port.dtype in (DType.f16, DType.bf16) for port in node.out_ports):
            own |= Inexact.HALF
    for body in node.op.bodies.values():
        for inner in inexactness(body):
            own |= inner
    return own


def find_cut_points(graph: Graph, kept: Container[str]) -> tuple[list[str], dict[str, OutPort]]:
    """The random tensors; and those followed by the quantizers' inputs. Only `kept` names count."""

    def by_name(ports: Iterable[OutPort]) -> dict[str, OutPort]:
        computed = (p for p in ports if p.constant is None and not isinstance(p.node.op, Parameter))
        return {n: p for p in computed if (n := next(filter(kept.__contains__, p.names), ""))}

    noise = by_name(node.out_port() for node in graph.nodes() if node.op.random)
    quantized = by_name(node.sources[0] for node in graph.nodes(ops.Quantize, ops.DynamicQuantize))
    return list(noise), noise | quantized
