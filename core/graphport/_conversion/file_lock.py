"""A lock between processes and threads that ends with its holder, and leaves no file behind."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_TIMEOUT = 60
"""Seconds to wait for a holder, who only has some files to rename."""
_UNAVAILABLE = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    deadline = time.monotonic() + _TIMEOUT
    while (descriptor := _acquire(path)) is None:
        if time.monotonic() > deadline:
            raise TimeoutError(errno.ETIMEDOUT, f"another run holds {path.name}")
        time.sleep(0.005)
    try:
        yield
    finally:
        _release(path, descriptor)


if sys.platform == "win32":

    def _acquire(path: Path) -> int | None:
        # Windows deletes such a file when it is closed, even by a kill.
        try:
            return os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR | os.O_TEMPORARY)
        except (FileExistsError, PermissionError):  # The second, while it is being deleted.
            return None

    def _release(path: Path, descriptor: int) -> None:
        os.close(descriptor)

else:
    import fcntl

    def _acquire(path: Path) -> int | None:
        try:
            descriptor = os.open(path, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o666)
        except PermissionError:  # It is another user's. Only NFS needs it open for writing.
            try:
                descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
            except (FileNotFoundError, PermissionError):
                return None
        held = False
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file since it was opened.
            held = os.path.samestat(os.fstat(descriptor), path.stat())
        except OSError as error:
            held = error.errno in _UNAVAILABLE  # Some network file systems have no locks.
        finally:
            if not held:
                os.close(descriptor)
        return descriptor if held else None

    def _release(path: Path, descriptor: int) -> None:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)
