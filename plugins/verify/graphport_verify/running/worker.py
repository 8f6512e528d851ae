"""The process in which one runtime runs one model at a time. Requests and replies are pickled.

Its arguments are plugin files. A runtime that crashes, prints or patches the interpreter
then harms nothing but this process.
"""

import os
import pickle
import sys
from typing import Any

from graphport import Context, Error, Session, StatefulSession


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    context = Context()
    for file in sys.argv[1:]:
        context.plugins.add(file)
    context = context.scratch(**pickle.load(sys.stdin.buffer))
    sessions: list[Session] = []

    def serve_one(method: str, *arguments: Any) -> Any:
        if method == "open":
            runner, path, wanted = arguments
            sessions.clear()
            sessions.append(context.plugins.runners[runner].open(path, wanted, context))
            return sessions[0].interface
        if method == "resume" and not isinstance(sessions[0], StatefulSession):
            cause = "the model has state, but its runner cannot keep that between calls"
            raise Error(cause, "Convert it without --verify.")
        return getattr(sessions[0], method)(*arguments)

    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        reply: object
        try:
            reply = serve_one(*pickle.load(sys.stdin.buffer))
        except Error as error:
            reply = error
        except Exception as error:
            reply = RuntimeError(str(error))
        pickle.dump((reply, context.warnings), replies)
        replies.flush()


if __name__ == "__main__":
    serve()
