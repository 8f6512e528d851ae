"""If."""

import graphport_ops as ops
from graphport import (
    Builder,
    Extraction,
    Graph,
    OutPort,
    SourceGraph,
    TensorType,
    UnsupportedError,
    extractor,
)
from graphport_onnx import sequences
from graphport_ops import build
from graphport_ops.branches import body, runnable_bodies


@extractor("If")
def if_(
    b: Builder,
    condition: OutPort,
    *,
    node: Extraction,
    then_branch: SourceGraph,
    else_branch: SourceGraph,
) -> list[OutPort]:
    if (known := condition.value) is not None:
        return node.inline(then_branch if known.item() else else_branch)
    bodies = list(runnable_bodies(node, [then_branch, else_branch]).values())
    captured = sequences.flatten(b, node.captured)
    if len(bodies) == 1:
        return sequences.inline(b, bodies[0], captured)
    first, second = ([item.in_port().source.type for item in each.outputs] for each in bodies)
    if len(first) == len(second) and list(map(_layout, first)) != list(map(_layout, second)):
        raise UnsupportedError("its branches give sequences or optionals of different lengths")
    then_body, else_body = (_of_tensors(b, each, captured) for each in bodies)
    op = ops.If(then_body=then_body, else_body=else_body)
    results = b.add_node(op, build.as_scalar(b, condition), *captured).out_ports
    return sequences.rebuild(b, results, first)


def _layout(type: TensorType) -> object:
    return (type.form, len(type.parts)) if isinstance(type, sequences.SequenceType) else None


def _of_tensors(b: Builder, graph: Graph, captured: list[OutPort]) -> Graph:
    """The branch, taking and giving the tensors that its sequences are made of."""

    def flattened(inner: Builder, *inputs: OutPort) -> list[OutPort]:
        return sequences.flatten(inner, sequences.inline(inner, graph, inputs))

    ports = (port for node in graph.nodes() for port in node.out_ports)
    return body(b, captured, flattened) if any(map(sequences.is_sequence, ports)) else graph
