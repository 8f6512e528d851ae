"""The entry point. Everything heavy is imported on first use."""

from itertools import chain
from pathlib import Path

from graphport import (
    Context,
    Option,
    Pass,
    Runner,
    Writer,
    deferred,
    hookimpl,
    modules_of,
    passes_in,
)
from graphport_openvino.old import plugin as old


def is_ir(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


@hookimpl
def graphport_writers() -> list[Writer]:
    objection = deferred("graphport_openvino.emitters:objection")
    ir11 = Writer("ir11", ".xml", objection, deferred("graphport_openvino.ir.writer:write"))
    # What an old target takes depends on options, so it decomposes and refuses nodes itself.
    write = deferred("graphport_openvino.old.writer:write")
    return [ir11, *(Writer(name, ".xml", lambda _: None, write, False) for name in old.TARGETS)]


@hookimpl
def graphport_options() -> list[Option]:
    return old.OPTIONS


@hookimpl(tryfirst=True)
def graphport_before_convert(context: Context) -> None:
    old.check_options(context)


@hookimpl
def graphport_passes() -> list[Pass]:
    parts = (modules_of(f"graphport_openvino.{name}") for name in ("lowerings", "workarounds"))
    return [*passes_in(*chain(*parts)), *old.passes()]


@hookimpl
def graphport_runners() -> list[Runner]:
    open_session = deferred("graphport_openvino.runner:OpenVinoSession")
    return [Runner("OpenVINO", is_ir, open_session, "openvino", "openvino")]
