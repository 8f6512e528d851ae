"""Importing later, which keeps entry modules light."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from pkgutil import iter_modules, resolve_name
from types import ModuleType
from typing import Any


def deferred(name: str) -> Callable[..., Any]:
    """A function that imports `package.module:function` when it is first called."""
    resolve = cache(lambda: resolve_name(name))
    return lambda *arguments: resolve()(*arguments)


def modules_of(package: str) -> list[ModuleType]:
    """Import every module of a package, in the order of their names."""
    names = sorted(info.name for info in iter_modules(import_module(package).__path__))
    return [import_module(f"{package}.{name}") for name in names]
