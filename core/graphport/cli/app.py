"""The command group, and turning errors into messages and exit statuses."""

import os
import sys
from collections.abc import Mapping
from typing import Any

import click

from graphport import __version__
from graphport._errors import Error, printable, summarize
from graphport._plugins.registry import Registry
from graphport.cli.convert import convert
from graphport.cli.inspect import inspect
from graphport.cli.listings import ops, passes, plugins
from graphport.cli.process import prepare_process

_BUILT_IN = (convert, inspect, plugins, passes, ops)


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self._commands(ctx))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return self._commands(ctx).get(cmd_name)

    def _commands(self, ctx: click.Context) -> Mapping[str, click.Command]:
        return ctx.ensure_object(Registry).commands(_BUILT_IN)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().main(*args, **kwargs)
        except Exception as error:
            if os.environ.get("GRAPHPORT_TRACEBACK"):
                raise
            if isinstance(error, Error):
                click.echo(f"error: {error}", err=True)
                sys.exit(error.exit_status)
            click.echo(f"error: unexpected {printable(summarize(error))}", err=True)
            click.echo("Please report this, with the output of GRAPHPORT_TRACEBACK=1.", err=True)
            sys.exit(1)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="graphport")
def app() -> None:
    """Convert trained models, and check that they still compute the same."""


def main() -> None:
    prepare_process()
    app(prog_name="graphport")
