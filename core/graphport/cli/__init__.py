"""The `graphport` command, and what plugins need to add subcommands to it."""

from graphport.cli.app import main
from graphport.cli.process import prepare_process
from graphport.cli.support import Command, echo, working

__all__ = ["Command", "echo", "main", "prepare_process", "working"]
