"""The process in which one runtime runs one model at a time. Requests and replies are pickled.

A runtime that crashes, prints or patches the interpreter then harms nothing but this process.
"""

import os
import pickle
import sys
from functools import cache
from typing import Any

from graphport import Array, Context, Error, Session, StatefulSession
from graphport_verify.running.setup import Setup


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    setup: Setup = pickle.load(sys.stdin.buffer)
    context = Context()
    restored = cache(lambda: setup.restore(context))
    sessions: list[Session] = []
    held: dict[str, Array] = {}

    def serve_one(method: str, *arguments: Any) -> Any:
        if method == "hold":  # An input that is the same in every call.
            return held.update([arguments])
        if method == "open":
            path, wanted = arguments
            sessions.clear()
            sessions.append(restored().open(path, wanted, context))
            return sessions[0].interface
        if method == "resume" and not isinstance(sessions[0], StatefulSession):
            cause = "the model has state, but its runner cannot keep that between calls"
            raise Error(cause, "Convert it without --verify.")
        return getattr(sessions[0], method)(held | arguments[0])

    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        reply: object
        try:
            reply = serve_one(*pickle.load(sys.stdin.buffer))
        except Error as error:
            reply = error
        except OverflowError as error:
            reply = OverflowError(str(error))
        except Exception as error:
            reply = RuntimeError(str(error))
        pickle.dump((reply, context.warnings), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()
        del reply


if __name__ == "__main__":
    serve()
