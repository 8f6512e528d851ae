"""Variables, which the writer gives ReadValue and Assign layers."""

from collections import Counter

import graphport_ops as ops
from graphport import LOWERING, Constant, Context, Graph, Node, Tensor, graph_pass
from graphport_openvino.emitters.variables import Remembered
from graphport_openvino.lowerings import writes_ir11
from graphport_ops.variables import expose_variables


@graph_pass(
    "ir-variables",
    phase="back",
    group=LOWERING,
    graph_condition=lambda graph, context: writes_ir11(graph, context) and bool(graph.variables),
    run_before=["decompose", "ir-fake-quantize"],
    nested=False,
)
def variables(graph: Graph, context: Context) -> None:
    """Have the work-arounds see each variable as an input and an output."""
    for write in graph.nodes(ops.WriteVariable):
        if _is_set_once(write) and _has_own_weights(write.sources[0].node):
            _initialize_lazily(write)
    expose_variables(graph)


def _is_set_once(write: Node) -> bool:
    """Whether an If computes the variable's value while it is empty, and otherwise keeps it."""
    choice, variable = write.sources[0].node, write.op_as(ops.WriteVariable).variable
    if not isinstance(choice.op, ops.If) or len(choice.out_ports) > 1 or variable.initial.size:
        return False
    (condition, *values), kept = choice.sources, choice.op.else_body.outputs[0].sources[0].node
    if kept not in choice.op.else_body.inputs or not isinstance(condition.node.op, ops.Equal):
        return False
    index = choice.op.else_body.inputs.index(kept)
    read, (size, zero) = values[index], condition.node.sources
    if not isinstance(read.node.op, ops.ReadVariable) or read.node.op.variable != variable:
        return False
    empty = [n for n, first in zip(read.dims, variable.initial.shape, strict=True) if not first]
    tested = size.elements is not None and size.elements.item() in empty and zero.ints() == [0]
    reads = [n for n in write.graph.nodes(ops.ReadVariable) if n.op == read.node.op]
    alone = len(reads) == 1 and read.consumer_count == 2 and size.consumer_count == 1
    return tested and alone and not choice.op.then_body.inputs[index].is_used


def _has_own_weights(choice: Node) -> bool:
    """A ReadValue's input is garbage if the rest of the model reads the same matrix."""

    def matrices(graph: Graph) -> Counter[Tensor | None]:
        ports = (node.out_port() for node in graph.walk(Constant))
        return Counter(port.constant for port in ports if port.rank > 1 for _ in port.consumers)

    everywhere = matrices(choice.graph)
    own = matrices(choice.op_as(ops.If).then_body)
    return all(everywhere[tensor] == count for tensor, count in own.items())


def _initialize_lazily(write: Node) -> None:
    """The runtime computes the input of a ReadValue only after a reset."""
    choice, graph = write.sources[0].node, write.graph
    b, name = choice.builder(), write.op_as(ops.WriteVariable).variable.name
    (first,) = b.inline(choice.op_as(ops.If).then_body, choice.sources[1:])
    graph.remove(write)
    b.replace(choice, b.add(Remembered(variable=name), first))
    graph.prune()
