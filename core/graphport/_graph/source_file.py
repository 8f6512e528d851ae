"""Reading source files: held open, read in slices, and checked for change."""

import io
import os
import stat
import threading
import weakref
from pathlib import Path
from typing import BinaryIO, Self

from graphport._errors import ModelError, UsageError, unreadable


class SourceFile:
    """A model file that stays open until it is closed, or no weight refers to it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            # Opening a pipe would block, so look first.
            if not stat.S_ISREG(path.stat().st_mode):
                raise ModelError("not a regular file", "Give a model file.").at(file=path)
            self._file: BinaryIO = path.open("rb")
        except OSError as error:
            raise unreadable(self.path, error) from error
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._opened_as = os.fstat(self._file.fileno())
        self._on_disk = True
        self.size = self._opened_as.st_size

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def read(self, offset: int = 0, length: int | None = None) -> bytes:
        """Exactly `length` bytes from `offset`; by default, the rest of the file."""
        length = self.size - offset if length is None else length
        self._require(offset, length)
        try:
            with self._lock:
                if self._file.closed:
                    cause = "the source is closed, so its weights can no longer be read"
                    remedy = "Use a graph before it is closed, or load the model again."
                    raise UsageError(cause, remedy).at(file=self.path)
                self._file.seek(offset)
                data = self._file.read(length)
                now = os.fstat(self._file.fileno()) if self._on_disk else self._opened_as
        except OSError as error:
            raise unreadable(self.path, error) from error
        if (now.st_size, now.st_mtime_ns) != (self.size, self._opened_as.st_mtime_ns):
            raise ModelError(
                "the file changed while it was being converted",
                "Convert it again once it is complete.",
            ).at(file=self.path)
        return data

    def _move_to_memory(self, name: str) -> None:
        """Let go of a temporary file."""
        data = io.BytesIO(self.read())
        self.close()
        self.path, self._file, self._on_disk = Path(name), data, False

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
        return self._on_disk and os.path.samestat(status, self._opened_as)
