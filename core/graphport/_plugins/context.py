"""Everything that one conversion knows besides its graph."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Protocol, Self

from graphport._errors import PluginError, UsageError, printable
from graphport._graph.graph import Graph
from graphport._graph.source_file import SourceFile
from graphport._passes.passes import Pass
from graphport._plugins.options import is_given, resolve_options
from graphport._plugins.registry import Registry
from graphport._plugins.report import PassRun, Report
from graphport._plugins.source_objects import classify, save_object, temporary_folder
from graphport._plugins.stand_ins import StandIns
from graphport._reading.companion_files import OBJECT_FOLDER_SUFFIX
from graphport._reading.source_graph import SourceGraph


class Converter(Protocol):
    """The means to start another conversion, which the conversion layer hands down."""

    def read_source(self, path: Path, context: Context) -> SourceGraph: ...
    def load_graph(self, path: Path, context: Context) -> Graph: ...
    def can_write(self, graph: Graph, to: str, context: Context) -> bool: ...
    def convert_unchecked(
        self, source: Path, output: Path, to: str | None, context: Context
    ) -> Report: ...


class Context:
    """Given to every frontend, pass, writer and runner."""

    _converter: ClassVar[Converter]

    def __init__(
        self, options: Mapping[str, Any] | None = None, plugins: Registry | None = None
    ) -> None:
        self.plugins = plugins or Registry()
        self.options: Mapping[str, Any] = resolve_options(self.plugins.options, options or {})
        self.progress: Callable[[str], None] = lambda activity: None
        """Tell it what is being done; a terminal shows that."""
        self.frontend = ""
        """The name of the frontend that reads the source, once it is known."""
        self.target = ""
        """The name of the writer, once it is known."""
        self.inspecting = False
        """The model is only being looked at, so a frontend may do without its weights."""
        self.is_scratch = False
        """Whether this is side work, such as loading the source again to verify it."""
        self.pass_runs: list[PassRun] = []
        self._declined: dict[tuple[str, str], str] = {}
        """Why a replacement left a match alone, by the names of the pass and the node."""
        self.sources: dict[Path, SourceFile] = {}
        self._stand_ins = StandIns()
        self._warnings: dict[str, None] = {}
        self._notes: dict[str, None] = {}
        self._given = [
            self.plugins.options[name]
            for name, value in (options or {}).items()
            if is_given(value) and is_given(self.options[name])
        ]
        self._check_passes()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Close the source's files, which its scratch contexts share."""
        while self.sources:
            self.sources.popitem()[1].close()

    @property
    def warnings(self) -> list[str]:
        return list(map(self._shown, (*self.plugins.failures, *self._warnings)))

    def warn(self, message: str) -> None:
        self._warnings[message] = None

    @property
    def notes(self) -> list[str]:
        return list(map(self._shown, self._notes))

    def note(self, message: str) -> None:
        """Record a fact for the summary. Unlike a warning, it asks nothing of the user."""
        self._notes[message] = None

    def open(self, path: Path) -> SourceFile:
        """Open a file of the source model. No output may overwrite it."""
        if path not in self.sources:
            self.sources[path] = SourceFile(path)
        return self.sources[path]

    @contextmanager
    def as_file(self, source: object) -> Iterator[Path]:
        """A source's path. An object gets a temporary one, which errors do not show."""
        if isinstance(source, str | PathLike):
            yield Path(source)
            return
        kinds = (kind for frontend in self.plugins.frontends.values() for kind in frontend.objects)
        source, kind = classify(source, kinds)
        with (
            temporary_folder(OBJECT_FOLDER_SUFFIX) as folder,
            self._stand_ins.naming(folder, f"<{kind.name}>"),
        ):
            try:
                yield save_object(source, kind, folder, self)
            finally:  # Not every system can remove an open file.
                for path in [path for path in self.sources if path.is_relative_to(folder)]:
                    self.sources.pop(path).close()

    def read(self, path: Path) -> SourceGraph:
        """Read a model in its own format's terms, with this context's options."""
        return self._converter.read_source(path, self)

    def load(self, path: Path) -> Graph:
        """What `graphport.load` does, with this context's options."""
        return self._converter.load_graph(path, self)

    def convert(self, source: Path, output: Path, to: str | None = None) -> Report:
        """What `graphport.convert` does, without the hooks before and after a conversion."""
        return self._converter.convert_unchecked(source, output, to, self)

    def can_write(self, graph: Graph, to: str) -> bool:
        """Whether a target takes a copy of the graph, once lowered with this context's options."""
        return self._converter.can_write(graph, to, self)

    def is_enabled(self, item: Pass) -> bool:
        wanted = item.enabled or item.name in self.options["enable"]
        return wanted and item.name not in self.options["disable"]

    def scratch(self, **options: Any) -> Context:
        """A context for side work, with some parsed options changed and records of its own."""
        other = copy.copy(self)
        other.is_scratch = True
        other.options = {**self.options, **options}
        other.pass_runs, other._declined, other._warnings, other._notes = [], {}, {}, {}
        return other

    def _shown(self, text: str) -> str:
        return printable(self._stand_ins.reworded(text))

    def _check_passes(self) -> None:
        enable, disable = self.options["enable"], self.options["disable"]
        for name in (*enable, *disable):
            if name in enable and name in disable:
                raise UsageError(f"the pass '{name}' is both enabled and disabled", "Choose one.")
            self.plugins.pass_named(name)
        for option in self._given:
            for name in option.needs:
                if name in self.plugins.passes and not self.is_enabled(self.plugins.passes[name]):
                    change = (
                        f"leave out --disable {name}" if name in disable else f"add --enable {name}"
                    )
                    cause = f"{option.spelling} needs the pass '{name}', which is off"
                    raise UsageError(cause, f"Leave out {option.spelling}, or {change}.")

    def _require_plugins(self) -> None:
        """A plugin that has failed is skipped, but not once the result would lack its passes."""
        used = {("graphport_frontends", self.frontend), ("graphport_writers", self.target)}
        used |= {("graphport_options", option.name) for option in self._given}
        owners = {self.plugins.owners.get(key) for key in used}
        for info in self.plugins.plugins.values():
            if info.failure and info.name in owners:
                cause = f"the plugin '{info.name}' is needed here, but failed: {info.failure}"
                raise PluginError(cause, "Repair or reinstall that plugin.")
