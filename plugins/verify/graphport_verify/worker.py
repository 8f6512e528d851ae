"""The process in which one runtime runs one model. Requests and replies are pickled.

A runtime that crashes, prints or patches the interpreter then harms nothing but this process.
"""

import os
import pickle
import sys
from collections.abc import Callable
from typing import Any

from graphport import Context, Error, Interface, Session


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    runner, path, wanted, options = pickle.load(sys.stdin.buffer)
    context = Context().scratch(**options)
    sessions: list[Session] = []

    def answer(work: Callable[..., Any], *arguments: Any) -> None:
        try:
            reply = work(*arguments)
        except Error as error:
            reply = error
        except Exception as error:
            reply = RuntimeError(str(error))
        pickle.dump((reply, context.warnings), replies)
        replies.flush()

    def open_session() -> Interface:
        sessions.append(context.plugins.runners[runner].open(path, wanted, context))
        return sessions[0].interface

    answer(open_session)
    while sessions and sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        answer(sessions[0].run, pickle.load(sys.stdin.buffer))


if __name__ == "__main__":
    serve()
