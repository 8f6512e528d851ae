"""The hooks that plugins implement. A plugin is a module in the entry-point group `graphport`.

Its entry module is imported on every run, so it should only declare things, and import the rest
inside its hooks and functions.
"""

# mypy: disable-error-code="empty-body"

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

from graphport._graph.graph import Graph
from graphport._graph.op import Op
from graphport._passes.passes import Pass
from graphport._plugins.emitters import Emitter
from graphport._plugins.formats import Frontend, Runner, Writer
from graphport._plugins.options import Option
from graphport._plugins.report import Finding, PassRun, Report
from graphport._reading.extractors import Extractor

if TYPE_CHECKING:
    import click

    from graphport._plugins.context import Context

PROJECT = "graphport"
hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def graphport_operators() -> Iterable[type[Op]]:
    """Operator classes."""


@_hookspec
def graphport_frontends() -> Iterable[Frontend]:
    """Readers of source formats."""


@_hookspec
def graphport_extractors(frontend: str) -> Iterable[Extractor] | None:
    """Extractors for the named frontend, whichever plugin provides it."""


@_hookspec
def graphport_passes() -> Iterable[Pass]:
    """Passes and replacements."""


@_hookspec
def graphport_writers() -> Iterable[Writer]:
    """Writers of target formats."""


@_hookspec
def graphport_emitters(target: str) -> Iterable[Emitter] | None:
    """Emitters for the named target, whichever plugin provides its writer."""


@_hookspec
def graphport_runners() -> Iterable[Runner]:
    """Runtimes that `verify` can use."""


@_hookspec
def graphport_options() -> Iterable[Option]:
    """Options, which become flags and keywords."""


@_hookspec
def graphport_commands() -> Iterable[click.Command]:
    """Subcommands of `graphport`."""


@_hookspec
def graphport_before_convert(source: Path, output: Path, context: Context) -> None:
    """Called before any work is done, to refuse early what would fail at the end."""


@_hookspec
def graphport_after_pass(graph: Graph, run: PassRun, context: Context) -> None:
    """Observe the graph after each pass. It must not be edited here."""


@_hookspec
def graphport_check_output(source: Path, written: Path, context: Context) -> Finding | None:
    """Judge what `convert` wrote, before it takes the place of any earlier output."""


@_hookspec
def graphport_after_convert(source: Path, graph: Graph, report: Report, context: Context) -> None:
    """Called with the graph as it was written, once the files are in place, passed or not."""
