"""`graphport convert`."""

from pathlib import Path
from typing import Any

import click

from graphport.cli.support import Command, echo, echo_interface, working
from graphport.conversion import run_conversion


@click.command(cls=Command)
@click.argument("model", type=click.Path(path_type=Path, readable=False))
@click.option("-o", "destination", metavar="OUT", required=True, help="The file to write.")
@click.option("--to", metavar="TARGET", help="The format to write. By default OUT's suffix tells.")
def convert(model: Path, destination: str, to: str | None, **options: Any) -> None:
    """Convert MODEL to another format."""
    with working(options) as context:
        report = run_conversion(model, Path(destination), to, context)
    echo(f"Wrote {' and '.join(map(str, report.files))} ({report.target})")
    echo_interface(report.inputs, report.outputs)
    for finding in report.findings.values():
        for line in finding.lines():
            echo(line)
