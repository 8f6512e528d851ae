"""The four library functions. Their keyword options mirror the command line's flags."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from graphport._conversion import stages
from graphport._conversion.pipeline import Pipeline
from graphport._conversion.staging import staging
from graphport._errors import UsageError
from graphport._graph.graph import Graph
from graphport._plugins.context import Context
from graphport._plugins.registry import Registry
from graphport._plugins.report import Report

Context._converter = stages


def convert(
    source: str | PathLike[str],
    output: str | PathLike[str],
    *,
    to: str | None = None,
    plugins: Iterable[object] = (),
    **options: Any,
) -> Report:
    """Read, simplify and write a model. By default the output's suffix selects the target."""
    context = _context(plugins, options, "convert")
    return stages.run_conversion(Path(source), Path(output), to, context)


def load(source: str | PathLike[str], *, plugins: Iterable[object] = (), **options: Any) -> Graph:
    """Read a model and run the front passes. Its weights stay in the file until needed."""
    context = _context(plugins, options, "load")
    graph = stages.load_graph(Path(source), context)
    _record(graph, context)
    return graph


def optimize(graph: Graph, *, plugins: Iterable[object] = (), **options: Any) -> None:
    """Run the middle passes on a graph, in place."""
    context = _context(plugins, options, "optimize")
    with stages.locating_errors(_source_path(graph), "optimization"):
        Pipeline(graph, context).run("middle")
    _record(graph, context)


def save(
    graph: Graph,
    output: str | PathLike[str],
    *,
    to: str | None = None,
    plugins: Iterable[object] = (),
    **options: Any,
) -> Report:
    """Lower a copy of the graph for the target, and write it."""
    context = _context(plugins, options, "save")
    stages.choose_writer(Path(output), to, context)
    with staging(Path(output)) as staged:
        with stages.locating_errors(_source_path(graph), "saving"):
            before = stages.size_of(graph.operator_counts(), graph)
            report = stages.lower_and_write(graph.copy(), before, staged, context)
        report.files = staged.publish(graph.sources)
    report.warnings = list(dict.fromkeys((*graph.warnings, *report.warnings)))
    report.notes = list(dict.fromkeys((*graph.notes, *report.notes)))
    return report


def _context(plugins: Iterable[object], options: Mapping[str, Any], function: str) -> Context:
    context = Context(options, Registry(plugins))
    for name in options:
        stage = context.plugins.options[name].stage
        if stage and function not in (stage, "convert"):
            cause = f"the option '{name}' has no effect in {function}()"
            raise UsageError(cause, f"Give it to {stage}().")
    return context


def _record(graph: Graph, context: Context) -> None:
    graph.warnings += [text for text in context.warnings if text not in graph.warnings]
    graph.notes += [text for text in context.notes if text not in graph.notes]


def _source_path(graph: Graph) -> Path | str:
    return graph.sources[0].path if graph.sources else ""
