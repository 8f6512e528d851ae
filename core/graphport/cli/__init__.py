"""The `graphport` command, and what plugins need to add subcommands to it."""

from graphport.cli.app import main
from graphport.cli.command import Command, working
from graphport.cli.printing import echo
from graphport.cli.process import prepare_process

__all__ = ["Command", "echo", "main", "prepare_process", "working"]
