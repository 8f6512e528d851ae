"""Carrying out a request, and printing as much as it asks for."""

import sys
from collections.abc import Sequence
from pathlib import Path

import graphport
from graphport import Error, OutputError, Report, printable
from graphport_mo import messages
from graphport_mo.request import Request
from graphport_mo.translation import translate


def run(request: Request, *folders: Path, fp16: bool) -> Report:
    """Write IR into each folder, and report on the last.

    `fp16` is the default. Errors and warnings use mo's flags.
    """
    try:
        report = _convert(request, folders, request.compresses(fp16))
    except Error as error:
        messages.reword(error, request)
        raise
    report.warnings = [messages.reworded(text, request) for text in report.warnings]
    return report


def _convert(request: Request, folders: Sequence[Path], fp16: bool) -> Report:
    def progress(percent: int, activity: str) -> None:
        if request.progress:
            print(f"Progress: {percent:3}% {activity}", file=sys.stderr, flush=True)

    progress(0, "reading")
    translation = translate(request)
    files, options = translation.files, translation.options
    outputs = [folder / f"{files.name}.xml" for folder in folders]
    if _is_verbose(request) and not translation.plugins:
        _inform(f"Like: {messages.command_line(files.path, outputs[0], options | {'fp16': fp16})}")
    graph = graphport.load(files.path, plugins=translation.plugins, **options)
    translation.interface.arrange(graph)
    progress(40, "optimizing")
    graphport.optimize(graph)
    progress(70, "writing")
    for output in outputs:
        _make_folder(output.parent)
        report = graphport.save(graph, output, fp16=fp16)
    report.warnings[:0] = translation.warnings
    progress(100, "done")
    if _is_verbose(request):
        _summarize(report)
    return report


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = f"cannot make the folder: {error.strerror}"
        raise OutputError(cause, "Give another --output_dir.").at(file=folder) from error


def _is_verbose(request: Request) -> bool:
    return not request.silent or request.log_level in ("INFO", "DEBUG", "NOTSET")


def shown_warnings(request: Request, report: Report) -> list[str]:
    """A warning says how the model may differ from its source, so only a stated level hides it."""
    return [] if request.log_level in ("CRITICAL", "ERROR") else report.warnings


def _summarize(report: Report) -> None:
    for role, tensors in (("Input", report.inputs), ("Output", report.outputs)):
        for name, type in tensors.items():
            _inform(f"{role} {name}: {type}")
    for note in report.notes:
        _inform(note)


def _inform(text: str) -> None:
    # `convert_model` prints this too, on a stream that it may not reconfigure.
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print("[ INFO ]", printable(text).encode(encoding, "backslashreplace").decode(encoding))
