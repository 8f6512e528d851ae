"""Keeping arrays out of memory until they are wanted."""

import pickle
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from tempfile import TemporaryFile

from graphport_verify.inputs.values import Feeds

_closers: ContextVar[ExitStack | None] = ContextVar("closers", default=None)


@contextmanager
def closing_spills() -> Iterator[None]:
    """Close the spills made meanwhile, which a cycle or a traceback would keep open."""
    with ExitStack() as stack:
        stack.callback(_closers.reset, _closers.set(stack))
        yield


class Spill:
    """The tensors of some calls, in a file that goes when this does."""

    def __init__(self, calls: Sequence[Feeds]) -> None:
        self._file = TemporaryFile(prefix="graphport-verify-")  # noqa: SIM115
        close = weakref.finalize(self, self._file.close)
        if stack := _closers.get():
            stack.callback(close)
        pickle.dump(list(calls), self._file, pickle.HIGHEST_PROTOCOL)

    def load(self) -> list[Feeds]:
        self._file.seek(0)
        calls: list[Feeds] = pickle.load(self._file)
        return calls
