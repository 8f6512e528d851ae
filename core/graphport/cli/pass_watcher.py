"""`--dump-after` and `--explain`: a plugin that prints what it sees after the named passes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from graphport._graph.graph import Graph
from graphport._passes.missed_matches import explain_misses
from graphport._plugins.context import Context
from graphport._plugins.hooks import hookimpl
from graphport._plugins.report import PassRun


class PassWatcher:
    """Prints to standard error, which leaves standard output to the summary."""

    def __init__(self, dumped: Sequence[str], explained: Sequence[str]) -> None:
        self._dumped = dumped
        self._explained = explained
        self._seen: set[str] = set()
        self._misses: dict[str, list[str]] = {}

    @contextmanager
    def watching(self, context: Context) -> Iterator[None]:
        for name in (*self._dumped, *self._explained):
            context.plugins.pass_named(name)
        context.plugins.add(self)
        try:
            yield
        finally:
            self._print_misses(context)

    @hookimpl
    def graphport_after_pass(self, graph: Graph, run: PassRun, context: Context) -> None:
        if context.is_scratch:
            return
        # A pass of a group runs many times, mostly to find nothing.
        if run.name in self._dumped and (run.changed or run.name not in self._seen):
            outcome = "" if run.changed else ", which changed nothing"
            click.echo(f"# after {run.name}{outcome}\n{graph}", err=True)
        if run.name in self._explained:
            item = context.plugins.passes[run.name]
            self._misses[run.name] = explain_misses(graph, item, context._declined)
        self._seen.add(run.name)

    def _print_misses(self, context: Context) -> None:
        for name, lines in self._misses.items():
            click.echo("\n  ".join([f"# where {name} did not apply", *lines]), err=True)
        for name in dict.fromkeys((*self._dumped, *self._explained)):
            if name not in self._seen:
                on = context.is_enabled(context.plugins.passes[name])
                why = "it was not reached, or its condition did not hold" if on else "it is off"
                context.warn(f"the pass '{name}' did not run: {why}")
