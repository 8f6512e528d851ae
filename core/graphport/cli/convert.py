"""`graphport convert`."""

import json
from pathlib import Path
from typing import Any

import click

from graphport._conversion.stages import run_conversion
from graphport._plugins.report import MismatchError, Report, UnverifiedError
from graphport.cli.command import Command, working
from graphport.cli.pass_watcher import PassWatcher
from graphport.cli.printing import echo, echo_interface


@click.command(cls=Command)
@click.argument("model", type=click.Path(path_type=Path, readable=False))
@click.option("-o", "destination", metavar="OUT", required=True, help="The file to write.")
@click.option("--to", metavar="TARGET", help="The format to write. By default OUT's suffix tells.")
@click.option("--json", "as_json", is_flag=True, help="Print the summary and each pass as JSON.")
@click.option("--dump-after", metavar="PASS", multiple=True, help="Print the graph after a pass.")
@click.option("--explain", metavar="PASS", multiple=True, help="Say why a pattern did not match.")
def convert(
    model: Path,
    destination: str,
    to: str | None,
    as_json: bool,
    dump_after: tuple[str, ...],
    explain: tuple[str, ...],
    **options: Any,
) -> None:
    """Convert MODEL to another format."""
    try:
        with working(options) as context, PassWatcher(dump_after, explain).watching(context):
            report = run_conversion(model, Path(destination), to, context)
    except (MismatchError, UnverifiedError) as error:
        if as_json and error.report:
            _echo_json(error.report)
        raise
    (_echo_json if as_json else _echo_summary)(report)


def _echo_json(report: Report) -> None:
    click.echo(json.dumps(report.as_dict(), indent=2))


def _echo_summary(report: Report) -> None:
    echo(f"Wrote {' and '.join(map(str, report.files))} ({report.target})")
    echo_interface(report.inputs, report.outputs, report.state)
    before, after = report.before, report.after
    echo(f"  nodes   {before.nodes:,} -> {after.nodes:,}")
    echo(f"  size    {_format_bytes(before.bytes)} -> {_format_bytes(after.bytes)}")
    for note in report.notes:
        echo(f"  note    {note}")
    for finding in report.findings.values():
        for line in finding.lines():
            echo(line)


def _format_bytes(size: int) -> str:
    for power, unit in ((9, "GB"), (6, "MB"), (3, "kB")):
        if size >= 10**power:
            return f"{size / 10**power:.1f} {unit}"
    return f"{size} bytes"
