"""Declaring that a pass is there only because a runtime gets something wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphport import Array, Builder, DType, Graph, Pass
from graphport_ops.terms import Term

__all__ = ["Defect", "Example", "Workaround", "works_around"]


class Example:
    """A small graph, as a function of a `Term` for each input, and inputs to run it on.

    Python's floats become f32. `then` holds the inputs of a second run of the loaded model. Sizes
    that differ between the runs are dynamic, as are all sizes with `dynamic`.
    """

    def __init__(
        self,
        function: Callable[..., Term | Sequence[Term]],
        *inputs: Any,
        then: Sequence[Any] = (),
        dynamic: bool = False,
    ) -> None:
        self._function = function
        self._runs = [inputs, then] if then else [inputs]
        self._dynamic = dynamic

    def feeds(self) -> list[dict[str, Array]]:
        """The inputs of each run, by name."""
        return [{f"x{i}": _array(values) for i, values in enumerate(run)} for run in self._runs]

    def graph(self) -> Graph:
        b, feeds, inputs = Builder(Graph("example")), self.feeds(), []
        for name, array in feeds[0].items():
            pairs = zip(array.shape, feeds[-1][name].shape, strict=True)
            shape = [m if m == n and not self._dynamic else None for m, n in pairs]
            inputs.append(Term(b, b.parameter(name, DType.of(array.dtype), shape)))
        results = self._function(*inputs)
        for index, y in enumerate([results] if isinstance(results, Term) else results):
            b.result(f"y{index}", y.port)
        return b.graph


def _array(values: Any) -> Array:
    array = np.asarray(values)
    plain_floats = array.dtype.kind == "f" and not hasattr(values, "dtype")
    return array.astype(np.float32) if plain_floats else array


@dataclass(frozen=True)
class Defect:
    runtime: str
    """The name of its runner."""
    seen_in: Sequence[str]
    """The versions of the runtime that get the example wrong, as in `2024.6`."""
    symptom: str
    """What the runtime does, to follow its name: "divides by multiplying with the reciprocal"."""
    example: Example


@dataclass(frozen=True)
class Workaround(Pass):
    """A pass that can go once no supported runtime has its defects."""

    defects: Sequence[Defect] = ()


def works_around(*defects: Defect) -> Callable[[Pass], Workaround]:
    """Goes above `@graph_pass` or `@replacement`, once or several times."""

    def declare(item: Pass) -> Workaround:
        declared = Workaround(**vars(item))
        return replace(declared, defects=(*defects, *declared.defects))

    return declare
