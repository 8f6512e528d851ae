"""Telling TensorFlow's files from others, by their names and first bytes."""

import re
from pathlib import Path

TRACE_NAME = "graphport-trace.json"
"""Beside the SavedModel of a traced function, this file names and orders its tensors."""
_SAVED_MODEL_NAMES = ("saved_model.pb", "saved_model.pbtxt")
_SAVED_MODEL_START = b"\x08\x01\x12"


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(3)


def saved_model_file(path: Path) -> Path | None:
    """The main file of a SavedModel, given that file or its folder."""
    if path.is_dir():
        return next((path / name for name in _SAVED_MODEL_NAMES if (path / name).exists()), None)
    if path.suffix.lower() == ".pb":  # People also give a frozen graph this name.
        return path if _head(path) == _SAVED_MODEL_START else None
    return path if path.name.lower() in _SAVED_MODEL_NAMES else None


def is_keras(path: Path) -> bool:
    return path.suffix.lower() in (".keras", ".h5", ".hdf5")


def is_trace(path: Path) -> bool:
    return path.name == TRACE_NAME


def is_checkpoint(path: Path) -> bool:
    return bool(re.fullmatch(r"\.index|\.data-\d+-of-\d+", path.suffix))


def is_tensorflow(path: Path) -> bool:
    if not path.is_file():
        return saved_model_file(path) is not None if path.is_dir() else False
    if path.suffix.lower() == ".pb":  # Other formats use this suffix, and start with a version.
        return (head := _head(path)) == _SAVED_MODEL_START or not head.startswith(b"\x08")
    is_graph = path.suffix.lower() in (".pbtxt", ".meta")
    return is_graph or is_keras(path) or is_checkpoint(path) or is_trace(path)
