"""Telling a file that says the wrong thing from a runtime that runs a right file wrongly."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from graphport import Array, Context, Error, InputSpec, Interface, evaluate
from graphport_verify.comparing.metrics import Tolerance, measure
from graphport_verify.inputs.values import Feeds, types_of
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure


@dataclass
class Question:
    """What does this file give for a tensor? `feeds` may hold inner tensors."""

    file: Path
    feeds: Feeds
    tensor: str
    expected: Array
    tolerance: Tolerance

    def ask(self, session: RemoteSession) -> Array | None:
        session.load(self.file, Interface(types_of(self.feeds), [self.tensor]))
        try:
            return session.run(self.feeds)[0]
        except RuntimeFailure:
            return None

    def agree(self, got: Array | None, other: Array | None) -> bool:
        if got is None or other is None or got.squeeze().shape != other.squeeze().shape:
            return False
        same = got.reshape(other.shape).astype(other.dtype)
        return measure(same, other, self.tolerance).error <= self.tolerance.limit


@dataclass(frozen=True)
class Ruling:
    at_fault: Literal["writer", "runtime"]
    reason: str


def rule(questions: Sequence[Question], session: RemoteSession, context: Context) -> Ruling | None:
    """By the first question that the runtime gets wrong, and that something else can answer."""
    context.progress("blaming: asking for a second opinion on the file")
    for question in questions:
        if question.agree(got := question.ask(session), question.expected):
            continue
        for who, answer in _opinions(question, context):
            if isinstance(answer, str):
                if got is None:
                    return Ruling("writer", f"{who} cannot read the file either: {answer}")
            elif question.agree(answer, question.expected):
                return Ruling("runtime", f"the same file gives the right value with {who}")
            elif question.agree(answer, got):
                return Ruling("writer", f"the file gives the same wrong value with {who}")
    return None


def _opinions(question: Question, context: Context) -> Iterator[tuple[str, Array | str]]:
    """Values, or why the file is unreadable."""
    file, plugins = question.file, context.plugins
    if any(frontend.recognizes(file) for frontend in plugins.frontends.values()):
        if (answer := _read_back(question, context)) is not None:
            yield "Graphport's reader and NumPy", answer
    for runner in plugins.runners.values():
        if runner.second_opinion and runner.recognizes(file):
            if importlib.util.find_spec(runner.module):
                with RemoteSession(file, None, context, runner=runner) as session:
                    try:
                        _ = session.interface
                    except RuntimeFailure as failure:
                        yield runner.name, str(failure)
                    else:
                        if (array := question.ask(session)) is not None:
                            yield runner.name, array


def _read_back(question: Question, context: Context) -> Array | str | None:
    plugins, name, feeds = context.plugins, question.tensor, question.feeds
    defaults = {key: option.value_of(None) for key, option in plugins.options.items()}
    plain = context.scratch(**defaults | {"disable": tuple(plugins.passes)})
    try:
        source = plain.read(question.file)
    except Error as error:
        return error.cause
    with suppress(Exception):  # An operator of any plugin may raise anything.
        read = {tensor for node in source.needed([name], [*feeds]) for tensor in node.reads}
        fed = types_of({key: array for key, array in feeds.items() if key in read})
        specs = tuple(InputSpec(key, type.shape) for key, type in fed.items())
        graph = plain.scratch(inputs=specs, outputs=(name,)).load(question.file)
        arrays = [feeds[key].astype(type.dtype.numpy) for key, type in graph.input_types.items()]
        return evaluate(graph, arrays)[0]
    return None
