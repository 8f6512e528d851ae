"""The entry point. Everything heavy is imported on first use."""

from pathlib import Path

from graphport import Pass, Runner, Writer, deferred, hookimpl, modules_of, passes_in


def is_ir(path: Path) -> bool:
    return path.suffix.lower() == ".xml"


@hookimpl
def graphport_writers() -> list[Writer]:
    objection = deferred("graphport_openvino.layers:objection")
    return [Writer("ir11", ".xml", objection, deferred("graphport_openvino.writer:write"))]


@hookimpl
def graphport_passes() -> list[Pass]:
    return passes_in(*modules_of("graphport_openvino.lowerings"))


@hookimpl
def graphport_runners() -> list[Runner]:
    open_session = deferred("graphport_openvino.runner:OpenVinoSession")
    return [Runner("OpenVINO", is_ir, open_session, "openvino", "openvino")]
