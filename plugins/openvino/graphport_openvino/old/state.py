"""Refusing state, which the old targets do not hold."""

import shlex

import graphport_ops as ops
from graphport import Context, Graph, UnsupportedError
from graphport_openvino.old.dialects import dialect_of


def refuse_state(graph: Graph, context: Context) -> None:
    writes = list(graph.nodes(ops.WriteVariable))
    if not writes:
        return
    flags = [word for node in graph.outputs for word in ("--output", node.name)]
    for node in writes:  # Each is named after the source's tensor that it stores.
        flags += ["--input", node.op_as(ops.WriteVariable).variable.name, "--output", node.name]
    name = writes[0].op_as(ops.WriteVariable).variable.name
    raise UnsupportedError(
        f"it updates the variable '{name}', but {dialect_of(context).title} has no state",
        "Use --to ir11. Or carry the state yourself, and feed each of these inputs with the last "
        f"call's value of the output after it: {shlex.join(flags)}",
    ).at(node=writes[0].label)
