"""ONNX has no state. A variable is an input with a default, and an output to feed back to it."""

from collections import Counter

import graphport_ops as ops
from graphport import LOWERING, Context, Graph, UnsupportedError, graph_pass
from graphport_ops.variables import expose_variables


def _has_state(graph: Graph, context: Context) -> bool:
    return context.target == "onnx" and bool(graph.variables)


@graph_pass(
    "onnx-variables",
    phase="back",
    group=LOWERING,
    graph_condition=_has_state,
    run_before=["decompose"],
    nested=False,
)
def variables(graph: Graph, context: Context) -> None:
    """Make each variable an input X, whose default is its first value, and an output X.next."""
    expose_variables(graph)
    uses = Counter(node.name for node in (*graph.inputs, *graph.outputs))
    for node in graph.nodes(ops.VariableInput, ops.VariableOutput):
        if uses[node.name] > 1:
            cause = f"the state needs the name '{node.name}', which an input or an output has"
            raise UnsupportedError(cause, "Rename one of them in the source.").at(node=node.label)
    context.note("ONNX has no state: feed each output 'X.next' to the input 'X' on the next call")
