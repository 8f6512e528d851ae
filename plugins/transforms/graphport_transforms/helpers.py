"""Helpers that several passes share."""

from collections.abc import Callable, Iterable

import graphport_ops as ops
from graphport import Builder, Context, Graph, Node, Op, Operand, OutPort

FUSIONS = "fusions"
"""The group of passes that replace written-out operators."""
FOLDS = "folds"
"""The group of passes that merge neighbours, once the layout is settled."""
RESHAPES = (ops.Reshape, ops.Squeeze, ops.Unsqueeze)
PRODUCTS = (ops.MatMul, ops.Gemm)


def has(kind: type[Op]) -> Callable[[Graph, Context], bool]:
    """The condition of a pass that needs such a node."""
    return lambda graph, context: any(graph.walk(kind))


def only_consumer(port: OutPort) -> Node | None:
    return port.consumers[0].node if port.consumer_count == 1 else None


def static_shape(port: OutPort) -> list[int]:
    """For a port whose sizes are all known."""
    return [size for size in port.dims if isinstance(size, int)]


def scalar(port: OutPort, beside: OutPort) -> float | None:
    """The value of a constant of one element, unless broadcasting it would add axes."""
    if port.type.size != 1 or port.rank > len(beside.shape or ()):
        return None
    value = port.value
    return None if value is None else float(value.item())


def builder_for(node: Node, absorbed: Iterable[Node]) -> Builder:
    """A builder whose nodes are named after `node`, and stand for the absorbed nodes too."""
    origin = dict.fromkeys(name for each in (node, *absorbed) for name in each.origin)
    return Builder(node.graph, node.name, tuple(origin))


def replace(last: Node, op: Op, *inputs: Operand, absorbed: Iterable[Node]) -> None:
    """Put one node in the place of several, under the name of the last."""
    b = builder_for(last, absorbed)
    b.replace(last, b.add(op, *inputs))


def edit_bodies(graph: Graph, edit: Callable[[Graph], None]) -> None:
    """For a pass that is not `nested`, because it treats all graphs together."""
    for owner in graph.owners():
        for body in owner.op.bodies.values():
            edits = body.edits
            edit(body)
            body.infer()
            if body.edits != edits:
                owner.op = owner.op  # Tells the outer graph of the edit.
