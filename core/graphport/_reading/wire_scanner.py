"""Walking protobuf's wire format, to replace each large field by its offset and length."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from google.protobuf.message import DecodeError

from graphport._graph.source_file import SourceFile

SPAN_NUMBERS = 500_000_000
"""The first number of the fields that hold spans. No real schema goes this high."""
MAX_DEPTH = 100
"""Messages nest at most this deep, which is the protobuf library's own limit."""

_VARINT, _FIXED64, _DELIMITED, _GROUP, _GROUP_END, _FIXED32 = range(6)
_LENGTHS = {_FIXED64: 8, _FIXED32: 4, _GROUP: 0, _GROUP_END: 0}
_LARGE = 1024
_WINDOW = 1 << 14
_MAX_HEADER = 20
_MAX_PARTS = 1_000_000  # In one message: nodes, weights and declared types together.


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def field_header(number: int, length: int) -> bytes:
    """What precedes the `length` bytes of a message, string or packed field."""
    return varint(number << 3 | _DELIMITED) + varint(length)


_SPAN_MARK = varint(SPAN_NUMBERS << 3)[2:4]
"""Two bytes that the tags of all span fields share."""


class Bulk(NamedTuple):
    span: int
    """The number of the field that holds its span."""
    width: int
    """The bytes of one element."""


@dataclass(eq=False)
class Layout:
    """What the scanner needs to know of a message's fields, by their numbers."""

    nested: dict[int, Layout] = field(default_factory=dict)
    bulk: dict[int, Bulk] = field(default_factory=dict)
    repeated: set[int] = field(default_factory=set)


class _Field(NamedTuple):
    number: int
    start: int
    body: int
    end: int


class Scanner:
    def __init__(self, file: SourceFile) -> None:
        self._file = file
        self._window = b""
        self._window_start = 0

    def strip_bulk(
        self, layout: Layout, start: int, end: int, depth: int = 0, spanning: bool = True
    ) -> bytes:
        """The message in this range, with spans in the place of its large bulk fields."""
        if depth > MAX_DEPTH:
            raise DecodeError(f"messages are nested more than {MAX_DEPTH} deep")
        fields, whole = self._scan_fields(layout, start, end, depth)
        pieces: list[bytes] = []
        for number, position, body, following in fields:
            spanned = spanning and number not in whole
            if number in layout.nested:
                data = self.strip_bulk(layout.nested[number], body, following, depth + 1, spanned)
                replacement = [field_header(number, len(data)), data]
            elif number not in layout.bulk:
                replacement = []  # An unknown field, which must not pass for one of our spans.
            elif spanned:
                data = varint(body) + varint(following - body)
                replacement = [field_header(layout.bulk[number].span, len(data)), data]
            else:
                continue
            pieces += (self._between(start, position), *replacement)
            start = following
        return b"".join([*pieces, self._between(start, end)])

    def _between(self, start: int, end: int) -> bytes:
        return self._file.read(start, end - start) if end > start else b""

    def _scan_fields(
        self, layout: Layout, position: int, end: int, depth: int
    ) -> tuple[list[_Field], set[int]]:
        """The fields to rewrite, and the numbers of those that the library must be given whole.

        A field that is stored in several forms, or a singular one that is stored twice, is joined
        or merged by rules that only hold if the library sees every part of it.
        """
        nested, bulk, repeated = layout.nested, layout.bulk, layout.repeated
        fields: list[_Field] = []
        whole: set[int] = set()
        seen: set[int] = set()
        parts = 0
        while position < end:
            number, wire_type, body, following = self._field(position)
            if wire_type == _GROUP:
                following = self._group_end(following, end)
            if following > end:
                if depth == 0:
                    raise DecodeError(f"it is truncated: it ends {following - end} bytes early")
                raise DecodeError(f"the field at byte {position} overruns its message")
            large = wire_type == _DELIMITED and following - body >= _LARGE
            if number in nested:
                parts += 1
                wanted = large or (wire_type == _DELIMITED and self._has_mark(body, following))
            elif number in bulk:
                wanted = large and (following - body) % bulk[number].width == 0
                if not wanted:
                    whole.add(number)
            else:
                wanted = SPAN_NUMBERS <= number < SPAN_NUMBERS + len(bulk)
                parts += wanted
            if parts > _MAX_PARTS:
                raise DecodeError(f"it lists more than the limit of {_MAX_PARTS:,} parts")
            if wanted:
                fields.append(_Field(number, position, body, following))
            if number not in repeated and (number in nested or number in bulk):
                (whole if number in seen else seen).add(number)
            position = following
        return fields, whole

    def _has_mark(self, start: int, end: int) -> bool:
        """Whether the small field that was just read may hold one with a span's number."""
        offset = self._window_start
        return self._window.find(_SPAN_MARK, start - offset, end - offset) >= 0

    def _group_end(self, position: int, end: int) -> int:
        """Where the group ends whose fields start here. The library checks that its tags pair."""
        unclosed = 1
        while unclosed and position <= end:
            _, wire_type, _, position = self._field(position)
            unclosed += (wire_type == _GROUP) - (wire_type == _GROUP_END)
            if unclosed > MAX_DEPTH:
                raise DecodeError(f"messages are nested more than {MAX_DEPTH} deep")
        return position

    def _field(self, position: int) -> tuple[int, int, int, int]:
        """A field's number and wire type, and where its value starts and ends."""
        offset = position - self._window_start
        if not 0 <= offset <= len(self._window) - _MAX_HEADER - _LARGE:
            self._window = self._file.read(position, min(_WINDOW, self._file.size - position))
            self._window_start, offset = position, 0
        tag, offset = self._varint(offset)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == _DELIMITED:
            length, offset = self._varint(offset)
        elif wire_type == _VARINT:
            length = self._varint(offset)[1] - offset
        else:
            length = _LENGTHS.get(wire_type, -1)
        if length < 0 or number == 0:
            raise DecodeError(f"byte {position} does not start a field")
        body = self._window_start + offset
        return number, wire_type, body, body + length

    def _varint(self, offset: int) -> tuple[int, int]:
        value = shift = 0
        for byte in self._window[offset : offset + 10]:
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value, offset + shift // 7
        raise DecodeError(f"it is truncated or garbled at byte {self._window_start + offset}")
