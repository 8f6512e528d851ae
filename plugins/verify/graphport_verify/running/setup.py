"""Giving the runtime's process the plugins, the options and the runner of this one."""

import importlib.util
import os
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle

from graphport import Context, PluginError, Runner

_RESTORING = "GRAPHPORT_RESTORING_PLUGINS"
_REMEDY = "Define it in a module that can be imported, or give the plugin as a file."


class _Module(NamedTuple):
    name: str
    root_file: str
    """Of its top-level package, which need not be on the import path. Empty if it has none."""


@dataclass(frozen=True)
class Setup:
    files: list[Path]
    modules: dict[str, _Module]
    """By the name of the plugin."""
    import_path: list[str]
    options: dict[str, bytes]
    runner: str | bytes
    """Its name if its plugin is loaded there too, or else the runner itself."""
    owner: str

    def restore(self, context: Context) -> Runner:
        """In the runtime's process: complete a new context, and give the runner."""
        # At the end, so that nothing there takes the place of a runtime.
        sys.path += [entry for entry in self.import_path if entry not in sys.path]
        os.environ[_RESTORING] = "1"
        for file in self.files:
            context.plugins.add(file)
        for plugin, module in self.modules.items():
            try:
                context.plugins.add(_import(module))
            except (Exception, SystemExit) as error:
                failure = _missing(f"the plugin '{plugin}'", error)
                if plugin == self.owner:
                    raise failure from None
                context.warn(failure.cause)
        options = {name: _loads(data, _option(name)) for name, data in self.options.items()}
        context.options = {**context.options, **options}
        if isinstance(self.runner, str):
            return context.plugins.runners[self.runner]
        runner: Runner = _loads(self.runner, _runner_of(self.owner))
        return runner


def describe_setup(runner: Runner, context: Context) -> Setup:
    if _RESTORING in os.environ:  # Each process would start another.
        remedy = "Put that call under `if __name__ == '__main__':`."
        raise PluginError("importing it starts a verification", remedy)
    plugins, owner = context.plugins.plugins, context.plugins.owner(runner)
    modules = {
        name: found
        for name, info in plugins.items()
        if info.module and not info.failure and (found := _importable(info.module))
    }
    is_there = plugins[owner].entry or plugins[owner].file or owner in modules
    has_own_code = any(not (info.entry or info.file) for info in plugins.values())
    return Setup(
        context.plugins.files,
        modules,
        list(map(os.path.abspath, sys.path)) if has_own_code else [],
        {name: _dumps(value, _option(name)) for name, value in context.options.items()},
        runner.name if is_there else _dumps(runner, _runner_of(owner)),
        owner,
    )


def _importable(module: ModuleType) -> _Module | None:
    """The program's main module is not: importing it would run the program again."""
    name = module.__name__
    if name == "__main__" or sys.modules.get(name) is not module or not module.__spec__:
        return None
    root = sys.modules.get(name.partition(".")[0])
    file = getattr(root, "__file__", None) or ""
    return _Module(name, os.path.abspath(file) if os.path.isfile(file) else "")


def _import(module: _Module) -> ModuleType:
    root = module.name.partition(".")[0]
    if module.root_file and root not in sys.modules:
        spec = importlib.util.spec_from_file_location(root, module.root_file)
        if spec and spec.loader:
            sys.modules[root] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[root])
    return importlib.import_module(module.name)


def _option(name: str) -> str:
    return f"the value of the option '{name}'"


def _runner_of(plugin: str) -> str:
    return f"the runner of the plugin '{plugin}'"


def _dumps(value: object, what: str) -> bytes:
    """Unlike pickle, cloudpickle takes along the code that a script or a notebook defines."""
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise _missing(what, error) from error


def _loads(data: bytes, what: str) -> Any:
    try:
        return pickle.loads(data)
    except (Exception, SystemExit) as error:
        raise _missing(what, error) from None


def _missing(what: str, error: BaseException) -> PluginError:
    if isinstance(error, PluginError):
        return PluginError(
            f"{what} cannot reach the runtime's process: {error.cause}", error.remedy
        )
    why = f"{type(error).__name__}: {' '.join(str(error).split()):.300}"
    return PluginError(f"{what} cannot reach the runtime's process: {why}", _REMEDY)
