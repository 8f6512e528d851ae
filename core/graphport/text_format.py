"""Protobuf's text format, read without a schema, so that no field is lost."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar

from graphport._errors import ModelError
from graphport._graph.source_file import SourceFile

__all__ = ["Message", "Word", "decode", "parse", "read"]

T = TypeVar("T")

MAX_BYTES = 8 << 20
MAX_DEPTH = 32

_TOKEN = re.compile(
    r"""(?P<space>\s+|\#.*)
    |(?P<word>[A-Za-z_][A-Za-z0-9_]*)
    |(?P<number>[-+]?(?:\.?[0-9](?:[eE][-+]|[0-9A-Za-z_.])*+|(?i:(?:inf(?:inity)?|nan)f?)\b))
    |(?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
    |(?P<mark>[{}<>\[\]:,;])
    |(?P<placeholder>\$\{?\w*\}?)
    |(?P<other>.)""",
    re.VERBOSE,
)
# A backslash that starts no escape stands for itself, as in a Windows path.
_ESCAPE = re.compile(
    rb"""\\(?:(?P<letter>[abfnrtv\\'"?])
    |(?P<octal>[0-7]{1,3})
    |x(?P<hex>[0-9a-fA-F]{1,2}))
    |(?P<unicode>(?:\\u[0-9a-fA-F]{4}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})++)""",
    re.VERBOSE,
)
_CONTROLS = bytes.maketrans(b"abfnrtv", b"\a\b\f\n\r\t\v")
_CLOSING = {"{": "}", "<": ">"}
_URL_MARKS = frozenset("./-~!&()*+=%")


class Word(str):
    """A value that is written without quotes: the name of an enum's member, or a boolean."""

    __slots__ = ()


class Message(dict[str, list[Any]]):
    """The values of each field, in order: numbers, strings, words and other messages."""

    def all(self, name: str, kind: type[T]) -> list[T]:
        values = self.get(name, [])
        for value in values:
            if not isinstance(value, kind):
                wanted = {Message: "a {...} block", int: "a whole number"}.get(kind, "text")
                raise ModelError(f"the field '{name}' is {value!r:.60}, not {wanted}")
        return values

    def one(self, name: str, default: T) -> T:
        """The only value of a field, which must have the type of `default`."""
        values = self.all(name, type(default))
        if len(values) > 1:
            raise ModelError(f"the field '{name}' is given {len(values)} times", "Give it once.")
        return values[0] if values else default

    def text(self) -> str:
        return " ".join(_field_text(name, value) for name in self for value in self[name])


def _field_text(name: str, value: object) -> str:
    if isinstance(value, Message):
        return f"{name} {{ {value.text()} }}\n"
    if isinstance(value, str) and not isinstance(value, Word):
        value = '"' + "".join(f"\\{byte:03o}" for byte in value.encode()) + '"'
    return f"{name}: {value}"


def decode(data: bytes) -> str:
    # Comments are often in a local encoding, and names are only compared.
    return data.decode(errors="backslashreplace")


def read(file: SourceFile, what: str, remedy: str) -> Message:
    """Parse a file. Errors call it `what`, as in 'an X file', and end with `remedy`."""
    if file.size > MAX_BYTES:
        cause = f"{what} may have at most {MAX_BYTES >> 20} MiB, but this has {file.size} bytes"
        raise ModelError(cause, remedy).at(file=file.path)
    data = file.read()
    if b"\0" in data:
        cause = f"{what} is UTF-8 text, but this is binary or UTF-16"
        raise ModelError(cause, "Check the file, and save it as UTF-8.").at(file=file.path)
    try:
        return parse(decode(data), remedy)
    except ModelError as error:
        raise error.at(file=file.path) from None


def parse(text: str, remedy: str = "") -> Message:
    text = text.removeprefix("\ufeff")
    # To protobuf only a line feed ends a comment, which would swallow a file from an old Mac.
    text = text if "\n" in text else text.replace("\r", "\n")
    return _Parser(text, remedy).message("", 0)


class _Parser:
    def __init__(self, text: str, remedy: str) -> None:
        self._text = text
        self._remedy = remedy
        self._tokens = self._scan()
        self._kind, self._token, self._position = next(self._tokens)

    def message(self, closing: str, depth: int) -> Message:
        fields, opened = Message(), self._position
        if depth > MAX_DEPTH:
            raise self._error(f"blocks are nested more than {MAX_DEPTH} deep")
        if closing:
            self._advance()
        while self._token != closing:
            if self._kind == "end":
                raise self._error(f"this block has no closing '{closing}'", opened)
            name = self._name()
            if not self._skip(":") and self._token not in (*_CLOSING, "["):
                raise self._expected(f"':' or '{{' after '{name:.60}'")
            fields.setdefault(name, []).extend(self._values(depth))
            _ = self._skip(",") or self._skip(";")
        if closing:
            self._advance()
        return fields

    def _name(self) -> str:
        """An extension keeps its brackets, as does the URL of a packed message's type."""
        if self._kind == "word":
            return self._advance()
        if not self._skip("["):
            raise self._expected("a field's name")
        parts = []
        while self._kind in ("word", "number") or self._token in _URL_MARKS:
            parts.append(self._advance())
        if not parts or not self._skip("]"):
            raise self._expected("an extension's name and ']'")
        return f"[{''.join(parts)}]"

    def _values(self, depth: int) -> list[object]:
        if not self._skip("["):
            return [self._value(depth)]
        values: list[object] = []
        while not self._skip("]"):
            if values and not self._skip(","):
                raise self._expected("',' or ']'")
            values.append(self._value(depth))
        return values

    def _value(self, depth: int) -> object:
        if self._token in _CLOSING:
            return self.message(_CLOSING[self._token], depth + 1)
        if self._kind == "word":
            return Word(self._advance())
        position, token = self._position, self._token
        try:
            if self._kind == "number":
                return _number(self._advance())
            if self._skip("-"):  # A sign may stand apart from its number.
                if self._kind not in ("number", "word"):
                    raise self._expected("a number")
                return _number(f"-{self._advance()}")
            pieces = []
            while self._kind == "string":
                pieces.append(_ESCAPE.sub(_unescaped, self._advance()[1:-1].encode()))
        except ValueError:
            raise self._error(f"{token:.60} is malformed", position) from None
        if not pieces:
            raise self._expected("a value")
        return decode(b"".join(pieces))

    def _scan(self) -> Iterator[tuple[str, str, int]]:
        for found in _TOKEN.finditer(self._text):
            if found.lastgroup == "placeholder":
                cause = f"{found[0]:.60} is a placeholder, so this file is a template"
                raise self._error(cause, found.start(), "Replace each placeholder with its value.")
            if found.lastgroup != "space":
                yield found.lastgroup or "", found[0], found.start()
        yield "end", "", len(self._text)

    def _advance(self) -> str:
        token = self._token
        self._kind, self._token, self._position = next(self._tokens)
        return token

    def _skip(self, mark: str) -> bool:
        return self._token == mark and bool(self._advance())

    def _expected(self, what: str) -> ModelError:
        found = {"": "the end of the file"} | dict.fromkeys("\"'", "a quote that is not closed")
        return self._error(f"expected {what}, not {found.get(self._token, f'{self._token!r:.60}')}")

    def _error(self, cause: str, position: int | None = None, remedy: str = "") -> ModelError:
        lines = self._text[: self._position if position is None else position].split("\n")
        place = f"line {len(lines)}, column {len(lines[-1]) + 1}"
        return ModelError(f"{place}: {cause}", remedy or self._remedy)


def _unescaped(found: re.Match[bytes]) -> bytes:
    if found["unicode"]:
        # The trip through UTF-16 joins a pair of surrogates, and refuses half of one.
        units = found[0].decode("unicode_escape").encode("utf-16", "surrogatepass")
        return units.decode("utf-16").encode()
    if found["letter"]:
        return found["letter"].translate(_CONTROLS)
    return bytes([int(found["hex"], 16) if found["hex"] else int(found["octal"], 8) & 0xFF])


def _number(token: str) -> int | float:
    if re.fullmatch(r"[-+]?0+[0-7]{1,22}", token):
        return int(token, 8)
    if re.fullmatch(r"[-+]?([0-9][0-9_]*|0[xXbBoO]\w+)", token):
        if abs(whole := int(token, 0)) < 2**64:
            return whole
    return float(re.sub(r"(?i)(?<!in)f$", "", token))
