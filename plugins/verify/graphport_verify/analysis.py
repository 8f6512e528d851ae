"""What the source graph tells about valid inputs, and about how exact its outputs can be."""

from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto

import graphport_ops as ops
from graphport import Constant, DType, Graph, InPort, Node, OutPort, Parameter, Variable

# The values of their first input come out again, rearranged or converted.
_CARRIERS = (
    *(ops.Identity, ops.Convert, ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Transpose),
    *(ops.Slice, ops.Split, ops.Broadcast, ops.Tile, ops.Pad, ops.Gather),
)
_SIZE_INPUTS = (ops.Reshape, ops.Broadcast, ops.Tile, ops.Interpolate, ops.TopK)


@dataclass
class IntegerUse:
    """How a graph uses an integer input."""

    index_limit: int | None = None
    """It indexes an axis of this size."""
    tested_for: list[int] = field(default_factory=list)
    """It is compared for equality with these constants."""
    is_size: bool = False
    """It is a length or a count."""


def integer_use(port: OutPort) -> IntegerUse:
    use, pending, seen = IntegerUse(), [port], {port}
    while pending:
        for consumer in pending.pop().consumers:
            _note(use, consumer)
            fresh = [onward for onward in _carried_to(consumer) if onward not in seen]
            seen.update(fresh)
            pending += fresh
    return use


def _carried_to(consumer: InPort) -> Iterator[OutPort]:
    node = consumer.node
    if isinstance(node.op, ops.Concat | ops.Select) or (
        isinstance(node.op, _CARRIERS) and consumer.index == 0
    ):
        yield from node.out_ports
    # The inputs of bodies line up with their owner's from the end.
    from_end = len(node.in_ports) - consumer.index
    for body in node.op.bodies.values():
        if from_end <= len(body.inputs):
            yield body.inputs[-from_end].out_port()


def _note(use: IntegerUse, consumer: InPort) -> None:
    op, sources = consumer.node.op, consumer.node.sources
    if isinstance(op, ops.Gather | ops.GatherElements) and consumer.index == 1:
        size = sources[0].shape and sources[0].dims[op.axis]
        limit = size if isinstance(size, int) else 2
        use.index_limit = min(limit, use.index_limit or limit)
    elif isinstance(op, ops.Equal | ops.NotEqual):
        other = sources[1 - consumer.index]
        if other.type.size == 1:
            use.tested_for += other.ints() or []
    elif isinstance(op, ops.Comparison):
        use.is_size |= sources[1 - consumer.index].constant is None
    elif isinstance(op, ops.Range) or (isinstance(op, _SIZE_INPUTS) and consumer.index):
        use.is_size = True


class Inexact(Flag):
    """What, upstream of an output, makes two correct runtimes disagree."""

    NOTHING = 0
    HALF = auto()
    QUANTIZED = auto()
    RANDOM = auto()


def inexactness(graph: Graph) -> list[Inexact]:
    """For each output of the graph."""
    found = inexactness_by_node(graph)
    return [found[node] for node in graph.outputs]


def inexactness_by_node(graph: Graph, fed: Container[OutPort] = ()) -> dict[Node, Inexact]:
    """Where both models are `fed` the same values, they draw and quantize alike."""
    stored: dict[Variable, Inexact] = {}
    while True:  # What a call leaves in a variable reaches the next call's readers.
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


def find_joints(graph: Graph, surviving: Collection[str]) -> tuple[list[str], dict[str, OutPort]]:
    """The names of the random tensors; and those followed by the quantizers' inputs."""
    noise = _by_name([node.out_port() for node in graph.nodes() if node.op.random], surviving)
    quantized = [node.sources[0] for node in graph.nodes(ops.Quantize, ops.DynamicQuantize)]
    return list(noise), noise | _by_name(quantized, surviving)


def _by_name(ports: Sequence[OutPort], surviving: Collection[str]) -> dict[str, OutPort]:
    """Those of the ports that are activations, under names that the converted model still has."""
    named = {}
    for port in ports:
        name = next((name for name in port.names if name in surviving), None)
        if name and port.constant is None and not isinstance(port.node.op, Parameter):
            named[name] = port
    return named
