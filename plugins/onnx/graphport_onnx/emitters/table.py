"""Which function writes each operator as ONNX nodes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from graphport import Op
from graphport_onnx.emission import Emit

F = TypeVar("F", bound=Emit)
Check = Callable[..., str | None]


@dataclass(frozen=True)
class Entry:
    emit: Emit
    """Takes an Emitter, the operator and its input ports."""
    unless: Check | None
    """Takes the operator and its input ports, and says why this form cannot be written."""


ENTRIES: dict[type[Op], Entry] = {}


def emits(*kinds: type[Op], unless: Check | None = None) -> Callable[[F], F]:
    def register(function: F) -> F:
        ENTRIES.update(dict.fromkeys(kinds, Entry(function, unless)))
        return function

    return register
