"""Reading protobuf files without loading their weights.

Parsing a whole file costs twice its size in memory. So a scanner walks the wire format, leaves
large `bulk` fields where they are, and hands the rest to the protobuf library.
"""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from graphport.errors import ModelError
from graphport.files import SourceFile

__all__ = ["Schema", "field_header"]

_Field = descriptor_pb2.FieldDescriptorProto
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_SPAN_NUMBERS = 500_000_000  # Added to a bulk field's number; no real schema goes this high.
_LARGE = 1024
_WINDOW = 1 << 14
_MAX_HEADER = 20
_MAX_PARTS = 1_000_000  # In one message: nodes, weights and declared types together.
MAX_DEPTH = 100
"""Messages nest at most this deep, which is the protobuf library's own limit."""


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


class Schema:
    """Message classes, made from one line for each field: `[repeated] [bulk] TYPE NAME = NUMBER`.

    A TYPE is a protobuf scalar, another message or one of the `enums`, whose first value must be
    0; fields are separated by semicolons. A map is a repeated message of `key = 1` and `value = 2`.
    A bulk field `x` holds bytes or packed fixed-width numbers. When `read` leaves it in the file,
    `x` is empty and `x_span` holds an offset and a length for each piece.
    """

    def __init__(
        self,
        package: str,
        messages: Mapping[str, str],
        enums: Mapping[str, Mapping[str, int]] | None = None,
    ) -> None:
        # Editions give explicit presence and also check that strings are UTF-8.
        file = descriptor_pb2.FileDescriptorProto(
            name=package, package=package, syntax="editions", edition=descriptor_pb2.EDITION_2023
        )
        self._enums = enums or {}
        for name, values in self._enums.items():
            enum = file.enum_type.add(name=name)
            for label, number in values.items():
                enum.value.add(name=label, number=number)
        self._nested: dict[str, dict[int, str]] = {name: {} for name in messages}
        self._bulk: dict[str, set[int]] = {name: set() for name in messages}
        for name, fields in messages.items():
            described = file.message_type.add(name=name)
            for line in filter(str.strip, fields.split(";")):
                self._add_field(described, line.split(), package)
        self._package = package
        self._pool = descriptor_pool.DescriptorPool()
        self._pool.Add(file)

    def new(self, message_name: str, /, **fields: Any) -> Any:
        described = self._pool.FindMessageTypeByName(f"{self._package}.{message_name}")
        return message_factory.GetMessageClass(described)(**fields)

    def read(self, message_name: str, file: SourceFile, what: str) -> Any:
        """Parse a file as one message. `what` names the format in errors, as in 'an X model'."""
        parsed = self.new(message_name)
        try:
            parsed.ParseFromString(_Scanner(self, file).slim(message_name, 0, file.size, 0))
        except message.DecodeError as error:
            raise ModelError(
                f"not {what}, or a damaged one ({error})",
                "Check that this is the model file, or download or export it again.",
            ).at(file=file.path) from error
        return parsed

    def read_text(self, message_name: str, file: SourceFile, what: str) -> Any:
        """Parse a file in protobuf's text format. As in `read`, unknown fields are skipped."""
        from google.protobuf import text_format

        parsed = self.new(message_name)
        try:
            lines = io.TextIOWrapper(io.BytesIO(file.read()), "utf-8-sig")
            text_format.Parse(lines.read(), parsed, allow_unknown_field=True)
        except (text_format.ParseError, UnicodeDecodeError, RecursionError) as error:
            raise ModelError(
                f"not {what}, or a damaged one ({error!s:.200})",
                "Check that this is the model file, and that it is saved as UTF-8.",
            ).at(file=file.path) from error
        return parsed

    def _add_field(self, owner: Any, words: list[str], package: str) -> None:
        *modifiers, kind, name, _, digits = words
        number = int(digits)
        label = _Field.LABEL_REPEATED if "repeated" in modifiers else _Field.LABEL_OPTIONAL
        field = owner.field.add(name=name, number=number, label=label)
        if kind in self._nested:
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{package}.{kind}"
            self._nested[owner.name][number] = kind
        elif kind in self._enums:
            field.type, field.type_name = _Field.TYPE_ENUM, f".{package}.{kind}"
        else:
            field.type = getattr(_Field, f"TYPE_{kind.upper()}")
        if "bulk" in modifiers:
            self._bulk[owner.name].add(number)
            span = f"repeated uint64 {name}_span = {_SPAN_NUMBERS + number}"
            self._add_field(owner, span.split(), package)


class _Scanner:
    def __init__(self, schema: Schema, file: SourceFile) -> None:
        self._schema = schema
        self._file = file
        self._window = b""
        self._window_start = 0

    def slim(self, name: str, start: int, end: int, depth: int) -> bytes:
        """The message in this range, with spans in the place of its large bulk fields."""
        if depth > MAX_DEPTH:
            raise message.DecodeError(f"messages are nested more than {MAX_DEPTH} deep")
        nested, bulk = self._schema._nested[name], self._schema._bulk[name]
        pieces: list[bytes] = []
        spanned: set[int] = set()
        seen: set[int] = set()
        position = copied = start
        parts = 0
        while position < end:
            number, delimited, body, following = self._field(position)
            if following > end:
                if depth == 0:
                    raise message.DecodeError(
                        f"it is truncated: it ends {following - end} bytes early"
                    )
                raise message.DecodeError(f"the field at byte {position} overruns its message")
            parts += number in nested
            if parts > _MAX_PARTS:
                raise message.DecodeError(f"it lists more than the limit of {_MAX_PARTS:,} parts")
            large = delimited and following - body >= _LARGE
            slimmed = None
            if number in bulk and delimited and (large or number in spanned):
                slimmed = varint(body) + varint(following - body)
                if number in seen and number not in spanned:
                    raise message.DecodeError(f"the weights at byte {position} are in mixed form")
                spanned.add(number)
                number += _SPAN_NUMBERS
            elif large and number in nested:
                slimmed = self.slim(nested[number], body, following, depth + 1)
            elif number in spanned:
                raise message.DecodeError(f"the weights at byte {position} are in mixed form")
            seen.add(number)
            if slimmed is not None:
                kept = self._file.read(copied, position - copied) if position > copied else b""
                pieces += (kept, field_header(number, len(slimmed)), slimmed)
                copied = following
            position = following
        if copied < end:
            pieces.append(self._file.read(copied, end - copied))
        return b"".join(pieces)

    def _field(self, position: int) -> tuple[int, bool, int, int]:
        """A field's number, whether it is length-delimited, and where its value starts and ends."""
        offset = position - self._window_start
        if offset + _MAX_HEADER > len(self._window):
            self._window = self._file.read(position, min(_WINDOW, self._file.size - position))
            self._window_start, offset = position, 0
        tag, offset = self._varint(offset)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == _DELIMITED:
            length, offset = self._varint(offset)
        elif wire_type == _VARINT:
            length = self._varint(offset)[1] - offset
        else:
            length = {_FIXED64: 8, _FIXED32: 4}.get(wire_type, -1)
        if length < 0 or not 0 < number < _SPAN_NUMBERS:
            raise message.DecodeError(f"byte {position} does not start a field")
        body = self._window_start + offset
        return number, wire_type == _DELIMITED, body, body + length

    def _varint(self, offset: int) -> tuple[int, int]:
        value = shift = 0
        for byte in self._window[offset : offset + 10]:
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value, offset + shift // 7
        raise message.DecodeError(
            f"it is truncated or garbled at byte {self._window_start + offset}"
        )
