"""Replacements: passes made of a pattern and a function that builds what takes its place."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, Unpack

from graphport._errors import Error
from graphport._graph.builder import Builder
from graphport._graph.graph import Graph
from graphport._graph.node import Node
from graphport._graph.ports import OutPort, Ports
from graphport._passes.passes import Pass, PassSettings, first_line
from graphport.patterns import Bindings, Pattern

if TYPE_CHECKING:
    from graphport._plugins.context import Context

_MAX_ORIGINS = 32


class Decline(Exception):
    """Raised by a replacement, with the reason, to leave a match as it is."""


class Match:
    """One occurrence of a pattern. `match["x"]` is the port that was bound to that name."""

    def __init__(self, root: Node, bindings: Bindings, context: Context) -> None:
        self.root = root
        """The last node of the match, whose outputs are replaced."""
        self.context = context
        self._bindings = bindings

    def __getitem__(self, name: str) -> OutPort:
        return self._bindings[name]

    def __contains__(self, name: str) -> bool:
        return name in self._bindings


Rewrite: TypeAlias = Callable[[Builder, Match], Ports]


def replacement(
    name: str, pattern: Pattern, **settings: Unpack[PassSettings]
) -> Callable[[Rewrite], Pass]:
    """Make a pass of a function that returns a port for each output of the match's root.

    The new last node takes the root's name. Matched nodes that have other consumers stay.
    """

    def declare(rewrite: Rewrite) -> Pass:
        def run(graph: Graph, context: Context) -> None:
            for node in graph.nodes(*pattern._root_types):
                try:
                    _replace_first_match(name, pattern, rewrite, node, context)
                except Error as error:
                    raise error.at(node=node.label) from error.__cause__

        vars(run)["__wrapped__"] = rewrite  # So that an error points into its author's file.
        return Pass(name, run, summary=first_line(rewrite.__doc__), pattern=pattern, **settings)

    return declare


def _replace_first_match(
    name: str, pattern: Pattern, rewrite: Rewrite, root: Node, context: Context
) -> None:
    if not root.out_ports or not root.is_needed:
        return
    graph = root.graph
    for bindings in pattern._matches(root.out_port(), {}):
        b = root.builder()
        try:
            with b.tentatively():
                ports = rewrite(b, Match(root, bindings, context))
        except Decline as reason:
            context._declined[name, root.name] = str(reason)
            continue
        inherits = [node for node in b.added if node.origin is b.origin]
        b.replace(root, ports)
        absorbed = [port.node for port in bindings.values() if port.node not in graph]
        origin = dict.fromkeys(name for node in (root, *absorbed) for name in node.origin)
        for node in inherits:
            node.origin = tuple(origin)[:_MAX_ORIGINS]
        return
