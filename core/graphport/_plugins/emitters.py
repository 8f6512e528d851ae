"""Emitters: functions that say how a target writes one operator."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

from graphport._graph.op import Op
from graphport._reading.marks import add_marks, marks_in

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Emitter:
    """Serves exactly its operator, and no subclass. The target defines the function's form."""

    operator: type[Op]
    function: Callable[..., Any]
    overrides: bool = False

    @property
    def name(self) -> str:
        return f"{self.operator.__module__}.{self.operator.__qualname__}"


def emitter(*operators: type[Op], overrides: bool = False) -> Callable[[F], F]:
    """Mark a function as the emitter of operators. `emitters_in` collects the marks."""
    return lambda f: add_marks(f, [Emitter(operator, f, overrides) for operator in operators])


def emitters_in(*places: ModuleType | Callable[..., Any]) -> list[Emitter]:
    """The emitters of marked functions, or of all those that modules define."""
    return marks_in(Emitter, places)
