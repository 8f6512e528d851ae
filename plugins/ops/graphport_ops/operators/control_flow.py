"""Operators that own nested graphs. A body sees outer values only through its own inputs."""

from collections.abc import Sequence

import numpy as np

from graphport import (
    Array,
    Dim,
    DType,
    Graph,
    ModelError,
    Op,
    OutPort,
    Parameter,
    Symbol,
    TensorType,
    UnsupportedError,
    evaluate,
)

_MAX_LOOP_DEPTH = 8  # Each level multiplies the work of settling the carried shapes.


def _infer_body(body: Graph, types: Sequence[TensorType]) -> list[TensorType]:
    if len(body.inputs) != len(types):
        raise ModelError(f"its body takes {len(body.inputs)} inputs, but is given {len(types)}")
    for node, type in zip(body.inputs, types, strict=True):
        if node.out_port().type != type:
            node.op = Parameter(type=type)
    body.infer()
    return [node.in_port().source.type for node in body.outputs]


def _either(a: TensorType, b: TensorType, what: str) -> TensorType:
    if a.dtype is not b.dtype:
        raise ModelError(f"{what} has the types {a.dtype} and {b.dtype}")
    return a.widen(b)


class If(Op):
    """Inputs: a boolean scalar, then the values that both bodies take as their inputs."""

    then_body: Graph
    else_body: Graph

    def infer(self, condition: OutPort, *values: OutPort) -> list[TensorType]:
        types = [value.type for value in values]
        first, second = _infer_body(self.then_body, types), _infer_body(self.else_body, types)
        if len(first) != len(second):
            raise ModelError(f"its branches have {len(first)} and {len(second)} outputs")
        return [_either(a, b, "an output") for a, b in zip(first, second, strict=True)]

    def evaluate(self, condition: Array, *values: Array) -> tuple[Array, ...]:
        return tuple(evaluate(self.then_body if condition else self.else_body, values))


class Loop(Op):
    """Run the body while its condition holds, at most a given number of times.

    Inputs: the i64 trip count (negative for no limit), the first condition, the `carried` initial
    values, then values that stay the same. The body takes the i64 iteration number, the carried
    values and the unchanging ones. It gives the next condition, the next carried values, and then
    values to collect. Outputs: the last carried values, then the collected ones, stacked.
    """

    body: Graph
    carried: int

    def infer(self, trips: OutPort, condition: OutPort, *values: OutPort) -> list[TensorType]:
        if _loop_depth(self.body) >= _MAX_LOOP_DEPTH:
            raise UnsupportedError(f"loops are nested more than {_MAX_LOOP_DEPTH} deep")
        types = [value.type for value in values]
        varying: set[Symbol] = set()
        while True:
            _, *results = _infer_body(self.body, [TensorType(DType.i64, ()), *types])
            pairs = zip(types[: self.carried], results, strict=False)
            widened = [settled(old, new, varying) for old, new in pairs]
            if widened == types[: self.carried]:
                break
            types[: self.carried] = widened
        count = self._iterations(trips, condition)
        collected = [
            TensorType(item.dtype, None if item.shape is None else (count, *item.shape))
            for item in results[self.carried :]
        ]
        return [*types[: self.carried], *collected]

    def _iterations(self, trips: OutPort, condition: OutPort) -> int | Symbol:
        flags = (condition.current_value, self.body.outputs[0].in_port().source.current_value)
        limit = trips.elements
        if limit is not None and all(flag is not None and flag.all() for flag in flags):
            count: int | Symbol = limit.item()
            if (count.lower if isinstance(count, Symbol) else count) >= 0:
                return count
        return Symbol()

    def evaluate(self, trips: Array, condition: Array, *values: Array) -> tuple[Array, ...]:
        state, fixed = list(values[: self.carried]), values[self.carried :]
        steps: list[list[Array]] = []
        while condition and (trips < 0 or len(steps) < trips):
            condition, *results = evaluate(self.body, [np.array(len(steps)), *state, *fixed])
            state = results[: self.carried]
            steps.append(results[self.carried :])
        items = [node.sources[0] for node in self.body.outputs[1 + self.carried :]]
        collected = [
            np.stack([step[index] for step in steps]) if steps else self._no_rows(item, values)
            for index, item in enumerate(items)
        ]
        return (*state, *collected)

    def _no_rows(self, item: OutPort, values: Sequence[Array]) -> Array:
        """A size that varies is that of the input which shares it, or else 0."""
        known: dict[Dim, int] = {}
        for node, value in zip(self.body.inputs[1:], values, strict=True):
            known |= zip(node.out_port().shape or (), value.shape, strict=False)
        sizes = (size if isinstance(size, int) else known.get(size, 0) for size in item.shape or ())
        return np.zeros((0, *sizes))


def _loop_depth(graph: Graph) -> int:
    depths = (
        isinstance(node.op, Loop) + _loop_depth(body)
        for node in graph.owners()
        for body in node.op.bodies.values()
    )
    return max(depths, default=0)


def settled(old: TensorType, new: TensorType, varying: set[Symbol]) -> TensorType:
    """Widen a carried type, but keep the symbols that already stand for changing sizes."""
    wide = _either(old, new, "a carried value")
    if wide.shape is None or old.shape is None:
        return wide
    shape = tuple(a if a in varying else b for a, b in zip(old.shape, wide.shape, strict=True))
    varying.update(
        b for a, b in zip(old.shape, shape, strict=True) if a != b and isinstance(b, Symbol)
    )
    return type(old)(old.dtype, shape)
