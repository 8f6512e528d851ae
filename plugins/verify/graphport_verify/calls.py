"""Several calls in a row, each with the state that the one before has left."""

from collections.abc import Sequence
from itertools import cycle, islice

from graphport import Array
from graphport_verify.inputs import Feeds
from graphport_verify.sessions import RemoteSession

_CALLS = 6


def in_a_row(tried: Sequence[Feeds]) -> list[Feeds]:
    return list(islice(cycle(tried), _CALLS))


def run_calls(session: RemoteSession, calls: Sequence[Feeds]) -> list[Sequence[Array]]:
    """The outputs of each call. The first starts from the initial state."""
    return [session.run(calls[0]), *map(session.resume, calls[1:])]
