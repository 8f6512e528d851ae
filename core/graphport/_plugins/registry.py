"""Finding plugins and collecting what they contribute. One faulty plugin spares the rest."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

from graphport._errors import Error, PluginError, UsageError, summarize
from graphport._graph.op import Constant, Op, Parameter, Result
from graphport._graph.types import DType
from graphport._passes.pass_order import resolve_order
from graphport._passes.passes import Pass
from graphport._plugins import hooks
from graphport._plugins.decomposition import decompose
from graphport._plugins.emitters import Emitter
from graphport._plugins.formats import Frontend, Runner, Writer
from graphport._plugins.options import CORE_OPTIONS, Option
from graphport._plugins.plugin_files import load_plugin_file, plugin_file_error
from graphport._reading.extractors import Extractor, for_version

if TYPE_CHECKING:
    import click

CORE = "core"
_MARK_A_HOOK = "Mark a function such as graphport_extractors with @graphport.hookimpl."


@dataclass
class PluginInfo:
    name: str
    entry: EntryPoint | None = None
    file: Path | None = None
    failure: str = ""

    @property
    def distribution(self) -> str:
        dist = self.entry and self.entry.dist
        return f"{dist.name} {dist.version}" if dist else str(self.file or "")


class Registry:
    """The installed plugins, and `extra` ones: Python files, modules or objects with hooks."""

    def __init__(self, extra: Iterable[object] = ()) -> None:
        self.plugins: dict[str, PluginInfo] = {}
        self.owners: dict[tuple[str, str], str] = {}
        """The plugin behind each (hook, name) collected so far."""
        self.files: list[Path] = []
        """The extra plugins that are files, which another process can load too."""
        self._manager = pluggy.PluginManager(hooks.PROJECT)
        self._manager.add_hookspecs(hooks)
        self._extractors: dict[str, dict[str, list[Extractor]]] = {}
        self._emitters: dict[str, dict[type[Op], Callable[..., Any]]] = {}
        self._chosen: dict[tuple[str, str, int], Extractor | None] = {}
        for entry in sorted(entry_points(group=hooks.PROJECT), key=lambda e: (e.name, e.value)):
            self._register(entry.name, entry)
        for plugin in [extra] if isinstance(extra, str | PathLike) else extra:
            self.add(plugin)

    def add(self, plugin: object) -> None:
        """Add an extra plugin. What was already collected from the others stays as it is."""
        if isinstance(plugin, str | PathLike):
            self._register_file(Path(plugin))
        else:
            name = getattr(plugin, "__name__", type(plugin).__name__)
            self._register(name, plugin)
            if self._manager.get_hookcallers(plugin) == []:
                raise PluginError(f"the plugin '{name}' implements no hook", _MARK_A_HOOK)

    @property
    def failures(self) -> list[str]:
        return [
            f"the plugin '{info.name}' failed and is skipped: {info.failure}"
            for info in self.plugins.values()
            if info.failure
        ]

    @cached_property
    def operators(self) -> Mapping[str, type[Op]]:
        return self._collect("graphport_operators", type, (Parameter, Constant, Result))

    @cached_property
    def frontends(self) -> Mapping[str, Frontend]:
        return self._collect("graphport_frontends", Frontend)

    @cached_property
    def passes(self) -> Mapping[str, Pass]:
        return self._collect("graphport_passes", Pass, (decompose,))

    @cached_property
    def writers(self) -> Mapping[str, Writer]:
        return self._collect("graphport_writers", Writer)

    @cached_property
    def runners(self) -> Mapping[str, Runner]:
        return self._collect("graphport_runners", Runner)

    @cached_property
    def options(self) -> Mapping[str, Option]:
        return self._collect("graphport_options", Option, CORE_OPTIONS)

    @cached_property
    def pass_order(self) -> list[list[Pass]]:
        return resolve_order(self.passes.values())

    def owner(self, item: Pass | Writer | Extractor) -> str:
        """The name of the plugin that provides it."""
        kinds = {Pass: "passes", Writer: "writers", Extractor: "extractors"}
        hook = next(hook for kind, hook in kinds.items() if isinstance(item, kind))
        return self.owners[f"graphport_{hook}", item.name]

    def pass_named(self, name: str) -> Pass:
        if name not in self.passes:
            close = difflib.get_close_matches(name, self.passes, n=1)
            remedy = f"Did you mean '{close[0]}'?" if close else "'graphport passes' lists them."
            raise UsageError(f"there is no pass '{name}'", remedy)
        return self.passes[name]

    def commands(self, built_in: Iterable[click.Command]) -> Mapping[str, click.Command]:
        import click  # The library starts faster without it.

        return self._collect("graphport_commands", click.Command, built_in)

    def extractors(self, frontend: str) -> Mapping[str, list[Extractor]]:
        """A frontend's extractors by source operator."""
        if frontend not in self._extractors:
            by_type: dict[str, list[Extractor]] = defaultdict(list)
            collected = self._collect("graphport_extractors", Extractor, frontend=frontend)
            for item in collected.values():
                by_type[item.op_type].append(item)
            self._extractors[frontend] = dict(by_type)
        return self._extractors[frontend]

    def extractor(self, frontend: str, op_type: str, version: int) -> Extractor | None:
        key = (frontend, op_type, version)
        if key not in self._chosen:
            candidates = self.extractors(frontend).get(op_type, ())
            overriding = for_version((item for item in candidates if item.overrides), version)
            self._chosen[key] = overriding or for_version(candidates, version)
        return self._chosen[key]

    def emitters(self, target: str) -> Mapping[type[Op], Callable[..., Any]]:
        """The function that writes each operator for a target."""
        if target not in self._emitters:
            collected = self._collect("graphport_emitters", Emitter, target=target)
            self._emitters[target] = {item.operator: item.function for item in collected.values()}
        return self._emitters[target]

    def converter(self, dtype: DType) -> Op:
        """An operator that converts its input to `dtype`."""
        for kind in self.operators.values():
            if op := kind.converting_to(dtype):
                return op
        raise PluginError("no operator can change an element type", "Install the ops plugin.")

    def notify(self, hook: str, **arguments: Any) -> list[Any]:
        """Call a hook that acts rather than declares, so that a failure ends the work."""
        answers = []
        for name, implementation in self._implementations(hook):
            try:
                answer = _call(implementation, arguments)
            except Error:
                raise
            except Exception as error:
                cause = f"the plugin '{name}' failed in {hook}: {summarize(error)}"
                raise PluginError(cause, "Repair or uninstall that plugin.") from error
            if answer is not None:
                answers.append(answer)
        return answers

    def _register_file(self, path: Path) -> None:
        module = load_plugin_file(path)
        if not self._manager.is_registered(module):
            self.files.append(path.resolve())
            self._register(path.name, module, path)
            if not self._manager.get_hookcallers(module):
                raise PluginError("the plugin implements no hook", _MARK_A_HOOK).at(file=path)

    def _fail(self, name: str, error: BaseException) -> None:
        """An installed plugin is skipped. One from a file that the user named is an error."""
        info = self.plugins[name]
        if info.file:
            raise plugin_file_error(info.file, error) from error
        info.failure = summarize(error)

    def _register(self, name: str, plugin: object, file: Path | None = None) -> None:
        while name in self.plugins:
            name += "+"
        entry = plugin if isinstance(plugin, EntryPoint) else None
        self.plugins[name] = PluginInfo(name, entry, file)
        try:
            loaded = entry.load() if entry else plugin
            if not self._manager.is_registered(loaded):
                self._manager.register(loaded, name)
                self._manager.check_pending()
        except (Exception, SystemExit) as error:
            self._fail(name, error)
            if self._manager.has_plugin(name):
                self._manager.unregister(name=name)

    def _implementations(self, hook: str) -> list[tuple[str, pluggy.HookImpl]]:
        found = getattr(self._manager.hook, hook).get_hookimpls()
        return [(i.plugin_name, i) for i in found if not self.plugins[i.plugin_name].failure]

    def _collect(
        self, hook: str, kind: type, built_in: Iterable[Any] = (), **arguments: Any
    ) -> dict[str, Any]:
        offers = [(CORE, item) for item in built_in]
        for owner, implementation in self._implementations(hook):
            try:
                items = list(_call(implementation, arguments) or ())
                if not all(isinstance(item, kind) for item in items):
                    raise TypeError(f"{hook} must return {kind.__name__} objects")
            except (Exception, SystemExit) as error:
                self._fail(owner, error)
            else:
                offers += [(owner, item) for item in items]
        claims: dict[str, list[tuple[str, Any]]] = defaultdict(list)
        for owner, item in offers:
            claims[item.__name__ if kind is type else item.name].append((owner, item))
        collected = {}
        for name, claimants in claims.items():
            self.owners[hook, name], collected[name] = _resolve_claims(hook, name, claimants)
        return collected


def _call(implementation: pluggy.HookImpl, arguments: Mapping[str, Any]) -> Any:
    # Implementations are called one by one, because pluggy would let one failure end them all.
    return implementation.function(*(arguments[name] for name in implementation.argnames))


def _resolve_claims(hook: str, name: str, claimants: list[tuple[str, Any]]) -> tuple[str, Any]:
    claimants = [pair for pair in claimants if getattr(pair[1], "overrides", False)] or claimants
    if len(claimants) > 1:
        what = hook.removeprefix("graphport_").removesuffix("es" if "passes" in hook else "s")
        owners = " and ".join(f"'{owner}'" for owner, _ in claimants)
        raise PluginError(
            f"the {what} '{name}' is claimed by the plugins {owners}",
            "Uninstall one, or have exactly one declare overrides=True.",
        )
    return claimants[0]
