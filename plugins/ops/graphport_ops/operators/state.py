"""The operators that read and write variables, and their form as inputs and outputs."""

import numpy as np

from graphport import (
    Array,
    Effects,
    Op,
    OutPort,
    Parameter,
    Result,
    ShapeError,
    Symbol,
    TensorType,
    Types,
    Variable,
)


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
        sizes = self.variable.shape or self.variable.initial.shape
        fits = value.shape is not None and value.rank == len(sizes)
        fits = fits and all(
            isinstance(size, Symbol) or size == given
            for size, given in zip(sizes, value.dims, strict=True)
        )
        if value.dtype is not held.dtype or not fits:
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
