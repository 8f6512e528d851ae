"""Protobuf's text format, read without a schema.

The protobuf library can only skip all unknown fields or none. A pipeline config has hundreds that
only matter to training, beside a few sections in which no field may be overlooked.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from graphport import ModelError, UnsupportedError

MAX_DEPTH = 32
CORRECT_IT = "Give the pipeline.config that the model was exported with."

_TOKEN = re.compile(
    r"""\s+|\#[^\n]*|(?P<text>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')"""
    r"""|(?P<word>[\w.+-]+)|(?P<mark>.)"""
)
_CLOSING = {"{": "}", "<": ">"}
_FLAGS = {"true": True, "True": True, "t": True, "1": True}
_FLAGS |= {"false": False, "False": False, "f": False, "0": False}


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


class Section:
    """A message. It notes which fields were asked for, so that the others can be refused."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.values: dict[str, list[_Token]] = defaultdict(list)
        self.sections: dict[str, Section] = {}
        self._asked: set[str] = set()

    def section(self, name: str) -> Section:
        self._asked.add(name)
        if self.values.get(name):
            raise self._invalid(name, self.values[name][0], "a section in braces")
        return self.sections.get(name) or Section(self.name_of(name))

    def one_of(self, *supported: str) -> tuple[str, Section]:
        """The name and the contents of the only section in this one."""
        names = [*self.sections, *self.values]
        if len(names) != 1 or names[0] not in supported:
            raise UnsupportedError(
                f"{self.path} holds {' and '.join(names) or 'nothing'}, "
                f"where --pipeline-config needs {' or '.join(supported)}",
                "Leave --pipeline-config out, to convert the whole graph as it is.",
            )
        return names[0], self.section(names[0])

    def numbers(self, name: str, *, positive: bool = False) -> list[float]:
        numbers = []
        for token in self._tokens(name):
            try:
                number = float(token.text.rstrip("fF"))
            except ValueError:
                number = math.nan
            if not math.isfinite(number) or (positive and number <= 0):
                raise self._invalid(name, token, "a positive number" if positive else "a number")
            numbers.append(number)
        return numbers

    def number(self, name: str, default: float, *, positive: bool = False) -> float:
        return [default, *self.numbers(name, positive=positive)][-1]

    def count(self, name: str, default: int, most: int, least: int = 1) -> int:
        number = self.number(name, default)
        if number != int(number) or not least <= number <= most:
            wanted = f"a whole number from {least} to {most}"
            if not self.values.get(name):
                raise ModelError(f"{self.name_of(name)} is missing", CORRECT_IT)
            raise self._invalid(name, self.values[name][-1], wanted)
        return int(number)

    def word(self, name: str, default: str, choices: Collection[str]) -> str:
        tokens = self._tokens(name)
        if tokens and tokens[-1].text not in choices:
            raise self._invalid(name, tokens[-1], " or ".join(list(choices)[:4]))
        return tokens[-1].text if tokens else default

    def flag(self, name: str, default: bool) -> bool:
        return _FLAGS[self.word(name, str(default), sorted(_FLAGS, key=len, reverse=True))]

    def refuse(self, name: str) -> UnsupportedError:
        return UnsupportedError(
            f"--pipeline-config does not support this setting of {self.name_of(name)}",
            "Leave --pipeline-config out, to convert the whole graph as it is.",
        )

    def finish(self, *harmless: str) -> None:
        """Refuse any field that was not asked for, unless it is known not to change the result."""
        for name in (*self.values, *self.sections):
            if name not in self._asked and name not in harmless:
                raise self.refuse(name)

    def name_of(self, field: str) -> str:
        return f"{self.path}.{field}" if self.path else field

    def _tokens(self, name: str) -> list[_Token]:
        self._asked.add(name)
        if name in self.sections:
            raise ModelError(f"{self.name_of(name)} must be a value, not a section", CORRECT_IT)
        return self.values.get(name, [])

    def _invalid(self, name: str, token: _Token, wanted: str) -> ModelError:
        cause = f"line {token.line}: {self.name_of(name)} must be {wanted}, not {token.text[:40]}"
        return ModelError(cause, CORRECT_IT)


def parse(text: str) -> Section:
    """As in protobuf's merging, a section that is given twice holds the fields of both."""
    root = Section("")
    _Parser(text).fields(root, "", 0)
    return root


def _tokens(text: str) -> Iterator[_Token]:
    line = 1
    for found in _TOKEN.finditer(text):
        if found.lastgroup:
            yield _Token(found.lastgroup, found[0], line)
        line += found[0].count("\n")
    yield _Token("end", "", line)


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = _tokens(text)
        self._next = next(self._tokens)

    def fields(self, section: Section, closing: str, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise ModelError(f"its sections nest more than {MAX_DEPTH} deep", CORRECT_IT)
        while self._next.text != closing:
            name = self._take(f"a field or '{closing}'" if closing else "a field", "word").text
            self._skip(":")
            if self._skip("["):
                while not self._skip("]"):
                    self._value(section, name, depth)
                    self._skip(",")
            else:
                self._value(section, name, depth)
            self._skip(",", ";")

    def _value(self, section: Section, name: str, depth: int) -> None:
        if closing := _CLOSING.get(self._next.text):
            self._skip(*_CLOSING)
            inner = section.sections.setdefault(name, Section(section.name_of(name)))
            self.fields(inner, closing, depth + 1)
            self._skip(closing)
        else:
            section.values[name].append(self._take(f"a value for {name[:40]}", "word", "text"))
            while self._next.kind == "text":
                self._take("more text", "text")

    def _skip(self, *marks: str) -> bool:
        if found := self._next.text in marks:
            self._next = next(self._tokens)
        return found

    def _take(self, wanted: str, *kinds: str) -> _Token:
        token = self._next
        if token.kind not in kinds:
            found = repr(token.text[:40]) if token.text else "the end of the file"
            raise ModelError(f"line {token.line}: expected {wanted}, but found {found}", CORRECT_IT)
        self._next = next(self._tokens)
        return token
