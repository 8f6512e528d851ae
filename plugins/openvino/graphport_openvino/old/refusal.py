"""Saying what an old target cannot hold, and which target can."""

from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import graphport
from graphport import Context, Error, Graph, UnsupportedError
from graphport_openvino.old.dialects import OLDEST_FIRST, Dialect
from graphport_openvino.old.interface import interface_objections

_MAX_REASONS = 12
_FIXING = "Without --keep-shape-ops, more can be written for old runtimes."


class _Refusal(UnsupportedError):
    """Its remedy names the oldest target that holds the model."""


def require_writable(graph: Graph, dialect: Dialect, context: Context) -> None:
    refused: dict[str, list[str]] = defaultdict(list)
    for node in graph.nodes():
        if reason := dialect.objection(node):
            refused[reason].append(node.name)
    details = interface_objections(graph, dialect)
    for reason, (first, *others) in refused.items():
        details.append(f"{reason}: node '{first}'" + (f" and {len(others)} more" * bool(others)))
    if len(details) > _MAX_REASONS:
        details[_MAX_REASONS:] = [f"and {len(details) - _MAX_REASONS} more reasons"]
    if details:
        context.progress("looking for a target that holds the model")
        cause = f"the model cannot be written as {dialect.title}"
        remedy = _remedy(graph, dialect)
        if graph.resizable and _FIXING not in remedy:
            remedy += f" {_FIXING}"
        raise _Refusal(cause, remedy, details=tuple(details))


def _remedy(graph: Graph, dialect: Dialect) -> str:
    """Try the next newer target. If that is an old one too, its refusal has tried the rest."""
    newer = OLDEST_FIRST[OLDEST_FIRST.index(dialect) + 1 :]
    options = newer[0].options if newer else {"to": "ir11"}
    try:
        with TemporaryDirectory() as folder:
            graphport.save(graph, Path(folder, "trial.xml"), **options)
    except _Refusal as refusal:
        return refusal.remedy
    except Error:
        return "No version of IR holds it. Cut that part off with --input or --output."
    flags = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    return (
        f"The oldest target that holds it is {flags}. "
        "Use that, or cut that part off with --input or --output."
    )
