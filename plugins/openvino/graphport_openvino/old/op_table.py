"""A table of functions by operator."""

from collections.abc import Callable
from typing import Generic, TypeVar

from graphport import Op

T = TypeVar("T")
F = TypeVar("F")


class OpTable(dict[type[Op], Callable[..., T]], Generic[T]):
    """Keyed by the exact class, so that no subclass is taken for an operator that was checked."""

    def add(self, *kinds: type[Op]) -> Callable[[F], F]:
        def register(function: F) -> F:
            self.update(dict.fromkeys(kinds, function))  # type: ignore[arg-type]
            return function

        return register
