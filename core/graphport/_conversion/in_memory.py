"""A result in memory. It is written and checked as files, which are then read and removed."""

from collections.abc import Callable
from pathlib import Path

from graphport._conversion.stages import writer_named
from graphport._errors import Error, UsageError
from graphport._plugins.context import Context
from graphport._plugins.report import Report
from graphport._plugins.source_objects import temporary_folder


def written_to_memory(write: Callable[[Path], Report], to: str | None, context: Context) -> Report:
    if to is None:
        targets = ", ".join(map(repr, context.plugins.writers)) or "none is installed"
        remedy = f"Give an output path, or for a result in memory a target as to=: {targets}."
        raise UsageError("neither an output nor a target is given", remedy)
    suffix = writer_named(to, context).suffix
    with temporary_folder() as folder, context._stand_ins.naming(folder, "<converted model>"):
        try:
            return _with_contents(write(folder / f"model{suffix}"))
        except Error as error:
            if report := getattr(error, "report", None):
                _with_contents(report)
            raise


def _with_contents(report: Report) -> Report:
    report.contents = {file.name: file.read_bytes() for file in report.files}
    report.files = []
    return report
