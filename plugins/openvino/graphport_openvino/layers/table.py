"""Which function describes each operator as an IR layer."""

from collections.abc import Callable
from typing import TypeVar

from graphport import Op
from graphport_openvino.native import Layer

Describe = Callable[..., Layer | str]
"""Takes the operator and its input ports. Gives the layer, or why this form cannot be written."""

F = TypeVar("F", bound=Describe)

ENTRIES: dict[type[Op], Describe] = {}


def describes(*kinds: type[Op]) -> Callable[[F], F]:
    def register(function: F) -> F:
        ENTRIES.update(dict.fromkeys(kinds, function))
        return function

    return register
