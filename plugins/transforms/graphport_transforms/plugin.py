"""The entry point."""

from graphport import Pass, hookimpl, modules_of, passes_in


@hookimpl
def graphport_passes() -> list[Pass]:
    return passes_in(*modules_of("graphport_transforms"))
