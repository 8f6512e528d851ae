"""If."""

import graphport_ops as ops
from graphport import (
    Builder,
    Extraction,
    Graph,
    OutPort,
    Parameter,
    ShapeError,
    SourceGraph,
    TensorType,
    UnsupportedError,
    extractor,
)
from graphport_onnx import sequences
from graphport_ops import build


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
    bodies: list[Graph] = []
    failures: list[ShapeError] = []
    for branch in (then_branch, else_branch):
        try:
            bodies.append(node.body(branch))
        except ShapeError as error:
            failures.append(error)
    if not bodies:
        raise failures[0]
    captured = sequences.flatten(b, node.captured)
    if failures:
        # At these shapes the source fails whenever it takes that branch, and runtimes would
        # refuse to load it at all.
        node.warn(
            "one branch cannot run at these input shapes, so the other is now always taken "
            f"({failures[0].node}: {failures[0].cause})"
        )
        return sequences.inline(b, bodies[0], captured)
    first, second = ([item.in_port().source.type for item in body.outputs] for body in bodies)
    if len(first) == len(second) and list(map(_layout, first)) != list(map(_layout, second)):
        raise UnsupportedError("its branches give sequences or optionals of different lengths")
    then_body, else_body = (_of_tensors(body, captured) for body in bodies)
    op = ops.If(then_body=then_body, else_body=else_body)
    results = b.add_node(op, build.as_scalar(b, condition), *captured).out_ports
    return sequences.rebuild(b, results, first)


def _layout(type: TensorType) -> object:
    return (type.form, len(type.parts)) if isinstance(type, sequences.SequenceType) else None


def _of_tensors(body: Graph, captured: list[OutPort]) -> Graph:
    """The branch, taking and giving the tensors that its sequences are made of."""
    if not any(sequences.is_sequence(port) for node in body.nodes() for port in node.out_ports):
        return body
    b = Builder(Graph(body.name, resizable=body.resizable))
    given = [b.add(Parameter(type=port.type)) for port in captured]
    for port in sequences.flatten(b, sequences.inline(b, body, given)):
        b.result("", port)
    b.graph.prune()
    return b.graph
