"""Reading source files: held open, read in slices, and checked for change."""

from __future__ import annotations

import os
import stat
import threading
import weakref
from pathlib import Path

from graphport._errors import ModelError

_STORE_MARKER = ".huggingface-shared-blobs"
_MAX_LINKS = 40


class SourceFile:
    """A model file that stays open for as long as any weight refers to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # Opening a pipe would block, so look first.
            if not stat.S_ISREG(path.stat().st_mode):
                raise ModelError("not a regular file", "Give a model file.").at(file=path)
            self._file = path.open("rb")
        except OSError as error:
            raise self._unreadable(error) from error
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._opened_as = os.fstat(self._file.fileno())
        self.size = self._opened_as.st_size

    def read(self, offset: int = 0, length: int | None = None) -> bytes:
        """Exactly `length` bytes from `offset`; by default, the rest of the file."""
        length = self.size - offset if length is None else length
        self._require(offset, length)
        try:
            with self._lock:
                self._file.seek(offset)
                data = self._file.read(length)
            now = os.fstat(self._file.fileno())
        except OSError as error:
            raise self._unreadable(error) from error
        if (now.st_size, now.st_mtime_ns) != (self.size, self._opened_as.st_mtime_ns):
            raise ModelError(
                "the file changed while it was being converted",
                "Convert it again once it is complete.",
            ).at(file=self.path)
        return data

    def _require(self, offset: int, length: int) -> None:
        """Fail unless the file holds this range."""
        if offset < 0 or length < 0 or offset + length > self.size:
            raise ModelError(
                f"the file is truncated or damaged: it has {self.size} bytes, "
                f"but its data runs to byte {offset + length}",
                "Download or export it again.",
            ).at(file=self.path)

    def _is(self, status: os.stat_result) -> bool:
        """Whether that is this file, under whatever name."""
        return os.path.samestat(status, self._opened_as)

    def _unreadable(self, error: OSError) -> ModelError:
        cause = f"cannot read the file: {error.strerror}"
        return ModelError(cause, "Check the path and its permissions.").at(file=self.path)


def companion_path(model: Path, location: str) -> Path:
    """The path of a file that a model names, which must lie in the model's folder.

    A link is followed if it stays in that folder, or in the folder that the model itself is
    linked into. The second is how Hugging Face's cache stores files.
    """
    relative = Path(location)
    if location and "\0" not in location and not relative.anchor and ".." not in relative.parts:
        path = model.parent / relative
        target = _home(path)
        if target.is_relative_to(model.parent.resolve()):
            return path
        if target.parent == _home(model).parent and not _is_shared(target):
            return path
    raise ModelError(
        f"the model refers to '{location}', which is outside its folder",
        "Put that file beside the model, and have the model name it by a relative path.",
    ).at(file=model)


def _home(path: Path) -> Path:
    """Where links lead, short of a last one from a repository's blobs into the cache's store.

    That store holds the files of all repositories, so a place in it says nothing of the owner.
    """
    target = Path(os.path.realpath(path))
    for _ in range(_MAX_LINKS if _is_shared(target) else 0):
        folder = Path(os.path.realpath(path.parent))
        if not path.is_symlink():
            break
        if folder.name == "blobs" and folder.parent.parent / "blobs" == target.parent.parent:
            return folder / path.name
        path = folder / path.readlink()
    return target


def _is_shared(target: Path) -> bool:
    return os.path.isfile(target.parent.parent / _STORE_MARKER)
