"""Loading the custom operations that a user names into OpenVINO."""

import runpy
from pathlib import Path
from typing import Any

from graphport import UsageError

_REMEDY = "Give --openvino-extension a library of extensions, or a file of openvino.Op classes."


def add_extension(core: Any, file: Path) -> None:
    try:
        for extension in _operations(file) if file.suffix.lower() == ".py" else [str(file)]:
            core.add_extension(extension)
    except Exception as error:
        reason = str(error).strip().rpartition("\n")[2]
        raise UsageError(f"OpenVINO cannot load it: {reason}", _REMEDY).at(file=file) from None


def _operations(file: Path) -> list[Any]:
    import openvino

    classes = [item for item in runpy.run_path(str(file)).values() if isinstance(item, type)]
    found = [kind for kind in classes if openvino.Op in kind.__mro__[1:]]
    if not found:
        raise ValueError("it defines no operation")
    return [openvino.OpExtension(kind) for kind in found]
