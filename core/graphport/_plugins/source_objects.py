"""Models that are given as objects. They get a temporary file, which runtimes can read too."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from graphport._errors import Error, ModelError, UsageError, summarize

if TYPE_CHECKING:
    from graphport._plugins.context import Context


@dataclass(frozen=True)
class ObjectKind:
    """Objects that a frontend takes in the place of a file."""

    name: str
    """What messages call one, such as 'GraphDef'."""
    recognizes: Callable[[Any], bool]
    """It is asked about any object, and imports no framework. All binary data comes as `bytes`."""
    save: Callable[[Any, Path, Context], Path]
    """Writes the object into an empty folder, and gives the path that the frontend is to read."""


def _save_bytes(data: bytes, folder: Path, context: Context) -> Path:
    (folder / "model").write_bytes(data)
    return folder / "model"


_BYTES = ObjectKind("bytes", lambda given: isinstance(given, bytes), _save_bytes)
"""Bytes that no frontend claims may still be a file that one knows by its content."""


def classify(source: object, kinds: Iterable[ObjectKind]) -> tuple[Any, ObjectKind]:
    """The object as frontends are given it, and its kind."""
    if isinstance(source, io.BytesIO):
        source = source.getvalue()
    elif isinstance(source, bytearray | memoryview):
        source = bytes(source)
    kinds = list(kinds)
    fitting = [kind for kind in kinds if kind.recognizes(source)]
    if len(fitting) > 1:
        cause = f"the source could be read as {' and as '.join(kind.name for kind in fitting)}"
        raise UsageError(cause, "Save it under its format's usual suffix, and give the path.")
    if not fitting and not _BYTES.recognizes(source):
        taken = ", ".join(kind.name for kind in kinds) or _BYTES.name
        cause = f"the source is of the type {type(source).__name__}, which no frontend takes"
        raise UsageError(cause, f"Give a path, or one of: {taken}.")
    return source, fitting[0] if fitting else _BYTES


def save_object(source: object, kind: ObjectKind, folder: Path, context: Context) -> Path:
    try:
        return kind.save(source, folder, context)
    except Error as error:
        raise error.at(file=folder) from error.__cause__
    except OSError as error:
        raise _no_room(error).at(file=folder) from error
    except Exception as error:
        cause = f"it cannot be saved for reading: {summarize(error):.300}"
        raise ModelError(cause, "Save it yourself, and give the path.").at(file=folder) from error


@contextmanager
def temporary_folder(suffix: str = "") -> Iterator[Path]:
    try:
        folder = TemporaryDirectory(suffix, "graphport-")
    except OSError as error:
        raise _no_room(error) from error
    with folder:
        yield Path(folder.name).resolve()


def _no_room(error: OSError) -> Error:
    cause = f"cannot write a temporary file: {error.strerror}"
    return Error(cause, "Set TMPDIR to a folder that is writable and has free space.")
