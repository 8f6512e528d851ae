"""State: the operators that read and write variables, and their form as inputs and outputs."""

import numpy as np

from graphport import (
    Array,
    Builder,
    Effects,
    Graph,
    ModelError,
    Node,
    Op,
    OutPort,
    Parameter,
    Result,
    ShapeError,
    TensorType,
    Types,
    UnsupportedError,
    Variable,
)

__all__ = ["expose_variables"]


class ReadVariable(Op):
    """Gives the value that the last call left in a variable, whatever this call writes."""

    variable: Variable

    def effects(self) -> Effects:
        return Effects(reads=(self.variable,))

    def infer(self) -> TensorType:
        return self.variable.type

    def evaluate(self, value: Array) -> Array:
        return value


class WriteVariable(Op):
    """Leaves its input in a variable for the next call. A variable has at most one such node."""

    variable: Variable

    def effects(self) -> Effects:
        return Effects(writes=(self.variable,))

    def infer(self, value: OutPort) -> Types:
        name, held = self.variable.name, self.variable.type
        if (value.dtype, value.shape) != (held.dtype, held.shape):
            raise ShapeError(
                f"the variable '{name}' is {held}, but is given {value.type}",
                "State keeps its shape. Give the inputs the shapes that the model was made for, "
                "or export it with that state as an input and an output.",
            )
        return ()

    def evaluate(self, value: Array) -> Array:
        return np.array(value)


class VariableInput(Parameter):
    """An input that stands for a variable's value before the call."""

    variable: Variable


class VariableOutput(Result):
    """An output that stands for a variable's value after the call."""

    variable: Variable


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
