"""Passes: named graph transformations that say when they run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import TYPE_CHECKING, Literal, TypeAlias, TypedDict, Unpack

from graphport._graph.graph import Graph
from graphport.patterns import Pattern

if TYPE_CHECKING:
    from graphport._plugins.context import Context

Phase: TypeAlias = Literal["front", "middle", "back"]
PHASES: tuple[Phase, ...] = ("front", "middle", "back")

CLEANUP = "cleanup"
"""The group that runs first, and again after every pass that changes the graph."""
LOWERING = "lowering"
"""The back-phase group that rewrites a graph until the writer accepts it."""


class IfPresent(str):
    """In `run_before` or `run_after`, the name of a pass that need not be installed."""

    __slots__ = ()


@dataclass(frozen=True)
class Pass:
    name: str
    run: Callable[[Graph, Context], None]
    phase: Phase = "middle"
    enabled: bool = True
    """Whether it runs by default. `--enable` and `--disable` decide otherwise."""
    graph_condition: Callable[[Graph, Context], bool] | None = None
    """Asked just before the pass would run."""
    run_before: Sequence[str] = ()
    run_after: Sequence[str] = ()
    group: str = ""
    """Passes of one group run together, round after round, until nothing changes."""
    nested: bool = True
    """Whether it also runs on the bodies of operators such as loops."""
    overrides: bool = False
    """Whether it takes the place of another plugin's pass of this name."""
    summary: str = ""
    pattern: Pattern | None = None
    """What a replacement looks for, which lets `--explain` say why it was not found."""


class PassSettings(TypedDict, total=False):
    """The fields of `Pass` that its decorators take as keywords."""

    phase: Phase
    enabled: bool
    graph_condition: Callable[[Graph, Context], bool] | None
    run_before: Sequence[str]
    run_after: Sequence[str]
    group: str
    nested: bool
    overrides: bool


def first_line(docstring: str | None) -> str:
    return (docstring or "").strip().partition("\n")[0]


def graph_pass(
    name: str, **settings: Unpack[PassSettings]
) -> Callable[[Callable[[Graph, Context], None]], Pass]:
    """Make a pass of a function that edits a graph in place."""
    return lambda run: Pass(name, run, summary=first_line(run.__doc__), **settings)


def passes_in(*modules: ModuleType) -> list[Pass]:
    """The passes that modules hold as top-level names."""
    found = (item for module in modules for item in vars(module).values() if isinstance(item, Pass))
    return list({id(item): item for item in found}.values())
