"""The text of mo's flags: lists with commas, whose items have brackets and arrows."""

import re

from graphport import UsageError

_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_ARROW = "->"


def items(text: str, flag: str) -> list[str]:
    """Split at the commas that are outside all brackets."""
    found, start = [], 0
    awaited: list[str] = []
    for at, character in enumerate(text):
        if character in _CLOSERS:
            awaited.append(_CLOSERS[character])
        elif character in _CLOSERS.values():
            if not awaited or awaited.pop() != character:
                break
        elif character == "," and not awaited:
            found.append(text[start:at].strip())
            start = at + 1
    else:
        if not awaited:
            return [*found, text[start:].strip()]
    raise UsageError(f"{flag} '{text}' has an unmatched bracket", "Put its value in quotes.")


def filled_items(text: str, flag: str) -> list[str]:
    if not all(found := items(text, flag)):
        raise UsageError(f"{flag} '{text}' has an empty item", "Remove the extra comma.")
    return found


def suffix(text: str, openers: str) -> tuple[str, str | None]:
    """What stands before a last pair of brackets, and what stands in it."""
    for opener in openers:
        if text.endswith(_CLOSERS[opener]) and opener in text:
            before, _, inner = text[:-1].rpartition(opener)
            return before.strip(), inner.strip()
    return text, None


def arrow(text: str, flag: str) -> tuple[str, str | None]:
    """What stands before and after `->`."""
    before, found, after = (part.strip() for part in text.partition(_ARROW))
    if before.endswith("-") and not found:
        cause = f"{flag} '{text}' ends in '-', as if a shell took '>' for a redirection"
        raise UsageError(cause, "Put its value in quotes.")
    return before, after if found else None


def words(text: str) -> list[str]:
    """What brackets hold. Older versions of mo had spaces where newer ones have commas."""
    return re.split(r"\s*,\s*|\s+", re.sub(r"\s*\.\.\s*", "..", text.strip())) if text else []
