"""Resolving control flow whose condition or inputs are constant."""

import graphport_ops as ops
from graphport import CLEANUP, Context, Graph, Node, graph_pass


@graph_pass("constant-branches", phase="front", group=CLEANUP, run_after=["constant-folding"])
def constant_branches(graph: Graph, context: Context) -> None:
    """Replace an If whose condition is known by the branch that it takes."""
    for node in graph.nodes(ops.If):
        condition, *values = node.sources
        if (taken := condition.value) is not None:
            op = node.op_as(ops.If)
            b = node.builder()
            node.replace_with(*b.inline(op.then_body if taken else op.else_body, values))


@graph_pass("constants-into-bodies", phase="front", group=CLEANUP, run_after=["constant-folding"])
def constants_into_bodies(graph: Graph, context: Context) -> None:
    """Move constant inputs of an If or a Loop into its bodies, and drop unused ones."""
    for node in graph.nodes(ops.If, ops.Loop):
        if node.is_used:
            _absorb_constants(node)


def _absorb_constants(node: Node) -> None:
    sources = node.sources
    # Bodies' inputs line up with the node's from the end.
    first = 2 + node.op.carried if isinstance(node.op, ops.Loop) else 1
    bodies = node.op.bodies.values()
    kept = sources[:first]
    for position in range(first - len(sources), 0):
        tensor = sources[position].constant
        parameters = [body.inputs[position] for body in bodies]
        if tensor is None and any(parameter.is_used for parameter in parameters):
            kept.append(sources[position])
            continue
        for parameter in parameters:
            if tensor is not None and parameter.is_used:
                constant = parameter.builder().constant(tensor)
                parameter.out_port().redirect(constant)
                constant.names = list(sources[position].names) or constant.names
            parameter.graph.remove(parameter)
    if len(kept) < len(sources):
        b = node.builder()
        b.replace(node, b.add_node(node.op, *kept).out_ports)
