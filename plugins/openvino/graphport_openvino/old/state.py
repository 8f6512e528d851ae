"""Refusing state, which the old targets do not hold."""

import graphport_ops as ops
from graphport import Context, Graph, UnsupportedError
from graphport_openvino.old.dialects import dialect_of


def refuse_state(graph: Graph, context: Context) -> None:
    for node in graph.nodes(ops.WriteVariable):
        name = node.op_as(ops.WriteVariable).variable.name
        raise UnsupportedError(
            f"it updates the variable '{name}', but {dialect_of(context).title} has no state",
            "Use --to ir11. Or add --stateless, and feed each output X.next to the input X.",
        ).at(node=node.label)
