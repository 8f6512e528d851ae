"""The `mo` command. It exits with 2 if its flags cannot be parsed, and with 1 if it fails."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from graphport import Error, printable
from graphport.cli import prepare_process
from graphport_mo import conversion, flags


def run(arguments: Sequence[str] | None = None) -> int:
    request = flags.parse(arguments)
    try:
        report = conversion.run(request, Path(request.output_dir or "."), fp16=True)
    except Exception as error:
        if os.environ.get("GRAPHPORT_TRACEBACK"):
            raise
        print(f"[ ERROR ] {_explanation(error)}", file=sys.stderr)
        return 1
    for warning in conversion.shown_warnings(request, report):
        print(f"[ WARNING ] {printable(warning)}", file=sys.stderr)
    # Scripts look for these lines.
    print("[ SUCCESS ] Generated IR version 11 model.")
    for kind, file in zip(("XML", "BIN"), report.files, strict=True):
        print(f"[ SUCCESS ] {kind} file: {printable(str(file.absolute()))}")
    return 0


def _explanation(error: Exception) -> str:
    if isinstance(error, Error | OSError):
        return str(error)
    advice = "Please report this, with the output of GRAPHPORT_TRACEBACK=1."
    return f"unexpected {printable(repr(error))}\n{advice}"


def main() -> None:
    prepare_process()
    sys.exit(run())
