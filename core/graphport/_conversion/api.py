"""The four library functions. Their keyword options mirror the command line's flags."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from graphport._conversion import stages
from graphport._conversion.in_memory import written_to_memory
from graphport._conversion.keywords import ConvertOptions, LoadOptions, OptimizeOptions, SaveOptions
from graphport._conversion.pipeline import Pipeline
from graphport._conversion.staging import staging
from graphport._errors import UsageError
from graphport._graph.graph import Graph
from graphport._plugins.context import Context
from graphport._plugins.registry import Registry
from graphport._plugins.report import Report

Context._converter = stages


def convert(
    source: object,
    output: str | PathLike[str] | None = None,
    *,
    to: str | None = None,
    plugins: Iterable[object] = (),
    **options: Unpack[ConvertOptions],
) -> Report:
    """Read, simplify and write a model, given as a path, as bytes or as a framework's object.

    By default the output's suffix selects the target. Without an output, the report holds the
    result as its `model` and `weights`.
    """
    with _context(plugins, options, "convert") as context, context.as_file(source) as path:

        def write(file: Path) -> Report:
            return stages.run_conversion(path, file, to, context)

        return written_to_memory(write, to, context) if output is None else write(Path(output))


def load(
    source: object, *, plugins: Iterable[object] = (), **options: Unpack[LoadOptions]
) -> Graph:
    """Read a model and run the front passes. Its files stay open until the graph is closed."""
    with _context(plugins, options, "load") as context, context.as_file(source) as path:
        graph = stages.load_graph(path, context)
        _hand_over(graph, context)
    return graph


def optimize(
    graph: Graph, *, plugins: Iterable[object] = (), **options: Unpack[OptimizeOptions]
) -> None:
    """Run the middle passes on a graph, in place."""
    context = _context(plugins, options, "optimize")
    try:
        with stages.locating_errors(_source_path(graph), "optimization"):
            Pipeline(graph, context).run("middle")
    finally:
        _hand_over(graph, context)


def save(
    graph: Graph,
    output: str | PathLike[str] | None = None,
    *,
    to: str | None = None,
    plugins: Iterable[object] = (),
    **options: Unpack[SaveOptions],
) -> Report:
    """Lower a copy of the graph for the target, and write it, or without an output return it."""
    with _context(plugins, options, "save") as context:

        def write(file: Path) -> Report:
            return _save(graph, file, to, context)

        return written_to_memory(write, to, context) if output is None else write(Path(output))


def _save(graph: Graph, output: Path, to: str | None, context: Context) -> Report:
    stages.choose_writer(output, to, context)
    with staging(output) as staged:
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


def _hand_over(graph: Graph, context: Context) -> None:
    """The graph outlives the context, so it takes the records and the open files."""
    graph.warnings += [text for text in context.warnings if text not in graph.warnings]
    graph.notes += [text for text in context.notes if text not in graph.notes]
    for file in context.sources.values():
        if (label := context._stand_ins.reworded(str(file.path))) != str(file.path):
            file._move_to_memory(label)
        if file not in graph.sources:
            graph.sources.append(file)
    context.sources.clear()


def _source_path(graph: Graph) -> Path | str:
    return graph.sources[0].path if graph.sources else ""
