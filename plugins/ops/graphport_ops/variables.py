"""Turning variables into inputs and outputs, for writers."""

from graphport import Builder, Graph, ModelError, Node, OutPort, UnsupportedError, Variable
from graphport_ops.operators.state import ReadVariable, VariableInput, VariableOutput, WriteVariable

__all__ = ["expose_variables"]


def expose_variables(graph: Graph) -> None:
    """Give each variable one `VariableInput` `X` and one `VariableOutput` `X.next`.

    A writer does this as it lowers the graph, so that its later passes treat a value that is
    read as unknown, and one that is written as an output.
    """
    for node in graph.walk(ReadVariable, WriteVariable):
        if node.graph is not graph:
            cause = "a variable is used inside a branch or a loop"
            remedy = "Read it before that node, pass the value through, and write it afterwards."
            raise UnsupportedError(cause, remedy).at(node=node.label)
    before = {variable: _add_input(graph, variable) for variable in _variables(graph)}
    for node in graph.nodes(ReadVariable):
        if port := before.get(node.op_as(ReadVariable).variable):
            port.node.origin += node.origin
            node.replace_with(port)
    writes: dict[Variable, Node] = {}
    for node in graph.nodes(WriteVariable):
        variable = node.op_as(WriteVariable).variable
        if writes.setdefault(variable, node) is not node:
            cause = f"{writes[variable].label} also writes the variable '{variable.name}'"
            raise ModelError(cause, "Write only its last value.").at(node=node.label)
    for variable, port in before.items():
        write = writes.get(variable)
        b, value = (write.builder(), write.sources[0]) if write else (Builder(graph), port)
        b.add_node(VariableOutput(variable=variable), value, name=f"{variable.name}.next")
        if write:
            graph.remove(write)


def _variables(graph: Graph) -> list[Variable]:
    """Without those that another operator uses, which has yet to be decomposed."""
    others = (
        n.effects for n in graph.nodes() if not isinstance(n.op, ReadVariable | WriteVariable)
    )
    waiting = {variable for effects in others for variable in (*effects.reads, *effects.writes)}
    return [variable for variable in graph.variables if variable not in waiting]


def _add_input(graph: Graph, variable: Variable) -> OutPort:
    op = VariableInput(type=variable.type, variable=variable)
    return Builder(graph).add(op, name=variable.name)
