"""Declarations that decorators leave on functions, for a hook to collect."""

from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any, TypeVar

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

_KEY = "_graphport_marks"


def add_marks(function: F, marks: Iterable[object]) -> F:
    vars(function).setdefault(_KEY, []).extend(marks)
    return function


def marks_in(kind: type[T], places: Iterable[ModuleType | Callable[..., Any]]) -> list[T]:
    found: list[T] = []
    for place in places:
        if isinstance(place, ModuleType):
            functions = [f for f in vars(place).values() if isinstance(f, FunctionType)]
            found += marks_in(kind, (f for f in functions if f.__module__ == place.__name__))
        else:
            found += (mark for mark in vars(place).get(_KEY, ()) if isinstance(mark, kind))
    return found
