"""Calling a hook as pluggy does, but through a guard that knows whose code is running.

pluggy's own call would let one plugin's failure end the others, and not say who gave what.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from pluggy import HookImpl, Result

Answers = list[Any]
Guard = Callable[[HookImpl, Callable[[], Answers]], Answers]
"""Runs one implementation. A plain one gives at most one answer, and a wrapper all of them."""


def is_wrapper(implementation: HookImpl) -> bool:
    return implementation.wrapper or implementation.hookwrapper


def call_hook(
    implementations: Sequence[HookImpl], arguments: Mapping[str, Any], guard: Guard
) -> Answers:
    """The answers other than None. As pluggy lists implementations, the last is called first."""
    answers = []
    for index, implementation in reversed(list(enumerate(implementations))):
        if is_wrapper(implementation):
            inner = partial(call_hook, implementations[:index], arguments, guard)
            return guard(implementation, partial(_wrap, implementation, arguments, inner))
        answers += guard(implementation, partial(_answer, implementation, arguments))
    return answers


def _call(implementation: HookImpl, arguments: Mapping[str, Any]) -> Any:
    return implementation.function(*(arguments[name] for name in implementation.argnames))


def _answer(implementation: HookImpl, arguments: Mapping[str, Any]) -> Answers:
    answer = _call(implementation, arguments)
    return [] if answer is None else [answer]


def _wrap(wrapper: HookImpl, arguments: Mapping[str, Any], inner: Callable[[], Answers]) -> Answers:
    generator = _call(wrapper, arguments)
    try:
        next(generator)
    except StopIteration:
        raise RuntimeError("a hook wrapper must yield") from None
    outcome = Result.from_call(inner)
    try:
        if wrapper.hookwrapper:
            generator.send(outcome)
        elif outcome.exception:
            generator.throw(outcome.exception)
        else:
            generator.send(outcome.get_result())
    except StopIteration as stop:
        returned = stop.value
    else:
        raise RuntimeError("a hook wrapper must yield only once")
    if wrapper.hookwrapper:
        returned = outcome.get_result()
    # A forgotten `return` must not drop the others' answers, such as a failed verification.
    if returned is None and not outcome.exception and outcome.get_result():
        raise TypeError("a hook wrapper must return the list of answers")
    return list(returned or ())
