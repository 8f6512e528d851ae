"""Keeping arrays out of memory until they are wanted."""

import pickle
import weakref
from collections.abc import Sequence
from tempfile import TemporaryFile

from graphport_verify.inputs.values import Feeds


class Spill:
    """The tensors of some calls, in a file that goes when this does."""

    def __init__(self, calls: Sequence[Feeds]) -> None:
        self._file = TemporaryFile(prefix="graphport-verify-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        pickle.dump(list(calls), self._file, pickle.HIGHEST_PROTOCOL)

    def load(self) -> list[Feeds]:
        self._file.seek(0)
        calls: list[Feeds] = pickle.load(self._file)
        return calls
