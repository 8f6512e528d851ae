"""Importing later, which keeps entry modules light."""

from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from pkgutil import iter_modules, resolve_name
from types import ModuleType
from typing import Any


def deferred(name: str) -> Callable[..., Any]:
    """A function that imports `package.module:function` when it is first called."""
    return partial(_call, name)  # Unlike a closure, it can be sent to another process.


_resolve = cache(resolve_name)


def _call(name: str, *arguments: Any) -> Any:
    return _resolve(name)(*arguments)


def modules_of(package: str) -> list[ModuleType]:
    """Import every module of a package, in the order of their names."""
    names = sorted(info.name for info in iter_modules(import_module(package).__path__))
    return [import_module(f"{package}.{name}") for name in names]
