"""Finding plugins and collecting what they contribute. One faulty plugin spares the rest."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import EntryPoint, entry_points
from itertools import chain, cycle
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pluggy

from graphport._errors import Error, PluginError, UsageError, summarize
from graphport._graph.graph import Graph
from graphport._graph.op import Constant, Op, Parameter, Result
from graphport._graph.types import DType
from graphport._passes.pass_order import resolve_order
from graphport._passes.passes import Pass
from graphport._plugins import hooks
from graphport._plugins.claims import Offer, settle
from graphport._plugins.decomposition import decompose
from graphport._plugins.emitters import Emitter
from graphport._plugins.formats import Frontend, Runner, Writer
from graphport._plugins.hook_calls import Answers, call_hook, is_wrapper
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
    module: ModuleType | None = None
    """The plugin itself, if it was given as a module."""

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
        self._suppliers: dict[tuple[str, str], set[str]] = defaultdict(set)
        """All that offer each (hook, name), overridden ones too."""
        self._extractors: dict[str, dict[str, list[Extractor]]] = {}
        self._extractor_owners: dict[int, str] = {}
        self._replaced_emitters: dict[str, dict[type[Op], str]] = {}
        self._emitters: dict[str, dict[type[Op], Callable[..., Any]]] = {}
        self._chosen: dict[tuple[str, str, int], tuple[Extractor | None, str]] = {}
        installed = sorted(entry_points(group=hooks.PROJECT), key=lambda e: (e.name, e.value))
        for entry in reversed(installed):  # What is registered last is called first.
            self._register(entry.name, entry)
        self.plugins = dict(reversed(self.plugins.items()))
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

    def owner(self, item: Pass | Writer | Runner | Extractor) -> str:
        """The name of the plugin that provides it."""
        if isinstance(item, Extractor):
            return self._extractor_owners[id(item)]
        kinds = {Pass: "passes", Writer: "writers", Runner: "runners"}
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
            hook, by_type = "graphport_extractors", defaultdict(list)
            offers = self._offers(hook, Extractor, frontend=frontend)
            for group in _settle_apart(hook, offers, self._frontend_suppliers(frontend)):
                for owner, item in group.values():
                    by_type[item.op_type].append(item)
                    self._extractor_owners[id(item)] = owner
            self._extractors[frontend] = dict(by_type)
        return self._extractors[frontend]

    def extractor(self, frontend: str, op_type: str, version: int) -> Extractor | None:
        return self._choice(frontend, op_type, version)[0]

    def _choice(self, frontend: str, op_type: str, version: int) -> tuple[Extractor | None, str]:
        """The extractor, and a note if the frontend's own yields to it unasked."""
        key = (frontend, op_type, version)
        if key not in self._chosen:
            every = self.extractors(frontend).get(op_type, ())
            suppliers = self._frontend_suppliers(frontend)
            overriding = for_version((e for e in every if e.overrides), version)
            own = for_version((e for e in every if self.owner(e) in suppliers), version)
            other = for_version((e for e in every if self.owner(e) not in suppliers), version)
            note = ""
            if own and other and not overriding:
                note = _yield_note(self.owner(other), f"extractor for {op_type}")
            self._chosen[key] = overriding or other or own, note
        return self._chosen[key]

    def _frontend_suppliers(self, frontend: str) -> set[str]:
        return self._suppliers["graphport_frontends", frontend] if self.frontends else set()

    def emitters(self, target: str) -> Mapping[type[Op], Callable[..., Any]]:
        """The function that writes each operator for a target."""
        if target not in self._emitters:
            hook = "graphport_emitters"
            suppliers = self._suppliers["graphport_writers", target] if self.writers else set()
            own, others = _settle_apart(hook, self._offers(hook, Emitter, target=target), suppliers)
            self._emitters[target] = {e.operator: e.function for _, e in (own | others).values()}
            self._replaced_emitters[target] = {
                item.operator: _yield_note(owner, f"emitter for {item.operator.__name__}")
                for name, (owner, item) in others.items()
                if name in own and not item.overrides
            }
        return self._emitters[target]

    def _emitter_notes(self, target: str, graph: Graph) -> list[str]:
        """On those of a written graph's operators whose built-in emitters yielded unasked."""
        notes = self._replaced_emitters.get(target)
        kinds = {type(node.op) for node in graph.walk(*notes)} if notes else ()
        return [note for kind, note in (notes or {}).items() if kind in kinds]

    def converter(self, dtype: DType) -> Op:
        """An operator that converts its input to `dtype`."""
        for kind in self.operators.values():
            if op := kind.converting_to(dtype):
                return op
        raise PluginError("no operator can change an element type", "Install the ops plugin.")

    def notify(self, hook: str, **arguments: Any) -> list[Any]:
        """Call a hook that acts rather than declares, so that a failure ends the work."""
        return call_hook(self._implementations(hook), arguments, partial(_naming_failure, hook))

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
        module = plugin if isinstance(plugin, ModuleType) and not file else None
        self.plugins[name] = PluginInfo(name, entry, file, module=module)
        try:
            loaded = entry.load() if entry else plugin
            if not self._manager.is_registered(loaded):
                self._manager.register(loaded, name)
                self._manager.check_pending()
        except (Exception, SystemExit) as error:
            self._fail(name, error)
            if self._manager.has_plugin(name):
                self._manager.unregister(name=name)

    def _implementations(self, hook: str) -> list[pluggy.HookImpl]:
        found = getattr(self._manager.hook, hook).get_hookimpls()
        return [i for i in found if not self.plugins[i.plugin_name].failure]

    def _collect(self, hook: str, kind: type, built_in: Iterable[Any] = ()) -> dict[str, Any]:
        offers = [*(Offer(CORE, item) for item in built_in), *self._offers(hook, kind)]
        for offer in offers:
            self._suppliers[hook, offer.name].add(offer.owner)
        collected = {}
        for name, winner in settle(hook, offers).items():
            self.owners[hook, name], collected[name] = winner
        return collected

    def _offers(self, hook: str, kind: type, **arguments: Any) -> list[Offer]:
        """What a declaring hook gives. An item that a wrapper passes on keeps its owner."""
        made: dict[int, list[Offer]] = defaultdict(list)

        def guard(implementation: pluggy.HookImpl, run: Callable[[], Answers]) -> Answers:
            try:
                answers = [list(answer or ()) for answer in run()]
                if not all(isinstance(item, kind) for item in chain(*answers)):
                    raise TypeError(f"{hook} must return {kind.__name__} objects")
            except (Exception, SystemExit) as error:
                if isinstance(error, PluginError) and error.file and is_wrapper(implementation):
                    raise  # From a plugin file that it wraps.
                self._fail(implementation.plugin_name, error)
                return []
            for item in chain(*answers):
                if not (is_wrapper(implementation) and id(item) in made):
                    made[id(item)].append(Offer(implementation.plugin_name, item))
            return answers

        implementations = self._implementations(hook)
        answers = call_hook(implementations, arguments, guard)
        if any(is_wrapper(i) and self.plugins[i.plugin_name].failure for i in implementations):
            return self._offers(hook, kind, **arguments)  # It took the others' answers with it.
        offers = {key: cycle(listed) for key, listed in made.items()}
        return [next(offers[id(item)]) for item in chain(*answers)]


def _naming_failure(
    hook: str, implementation: pluggy.HookImpl, run: Callable[[], Answers]
) -> Answers:
    try:
        return run()
    except Error:
        raise
    except Exception as error:
        cause = f"the plugin '{implementation.plugin_name}' failed in {hook}: {summarize(error)}"
        raise PluginError(cause, "Repair or uninstall that plugin.") from error


def _settle_apart(
    hook: str, offers: list[Offer], suppliers: set[str]
) -> tuple[dict[str, Offer], dict[str, Offer]]:
    """Those of the plugins that supply the format, and those of all others."""
    own = settle(hook, (offer for offer in offers if offer.owner in suppliers))
    return own, settle(hook, (offer for offer in offers if offer.owner not in suppliers))


def _yield_note(plugin: str, what: str) -> str:
    return f"the plugin '{plugin}' takes the place of the built-in {what}"
