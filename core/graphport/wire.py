"""Reading protobuf files without loading their weights.

Parsing a whole file costs twice its size in memory. So a scanner walks the wire format, leaves
large `bulk` fields where they are, and hands the rest to the protobuf library.
"""

import io
from collections.abc import Mapping
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from graphport._errors import ModelError
from graphport._graph.source_file import SourceFile
from graphport._reading.wire_scanner import SPAN_NUMBERS, Bulk, Layout, Scanner, field_header

__all__ = ["Schema", "field_header"]

_Field = descriptor_pb2.FieldDescriptorProto
_WIDTHS = {"float": 4, "fixed32": 4, "sfixed32": 4, "double": 8, "fixed64": 8, "sfixed64": 8}


class Schema:
    """Message classes, made from one line for each field: `[repeated] [bulk] TYPE NAME = NUMBER`.

    A TYPE is a protobuf scalar, another message or one of the `enums`, whose first value must be
    0; fields are separated by semicolons. A map is a repeated message of `key = 1` and `value = 2`.
    Of a message's fields that are marked `oneof`, only the last in the file counts.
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
        self._layouts = {name: Layout() for name in messages}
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
            parsed.ParseFromString(
                Scanner(file).strip_bulk(self._layouts[message_name], 0, file.size)
            )
        except message.DecodeError as error:
            raise ModelError(
                f"not {what}, or a damaged one ({error})",
                "Check that this is the model file, or download or export it again.",
            ).at(file=file.path) from error
        return parsed

    def read_text(self, message_name: str, file: SourceFile, what: str) -> Any:
        """Parse a file in protobuf's text format. As in `read`, unknown fields are skipped."""
        from google.protobuf import text_format  # Slow, and seldom needed.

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
        layout = self._layouts[owner.name]
        if kind in self._layouts:
            field.type, field.type_name = _Field.TYPE_MESSAGE, f".{package}.{kind}"
            layout.nested[number] = self._layouts[kind]
        elif kind in self._enums:
            field.type, field.type_name = _Field.TYPE_ENUM, f".{package}.{kind}"
        else:
            field.type = getattr(_Field, f"TYPE_{kind.upper()}")
        if "repeated" in modifiers:
            layout.repeated.add(number)
        if "oneof" in modifiers:
            if not owner.oneof_decl:
                owner.oneof_decl.add(name="oneof")
            field.oneof_index = 0
        if "bulk" in modifiers:
            bulk = layout.bulk[number] = Bulk(SPAN_NUMBERS + len(layout.bulk), _WIDTHS.get(kind, 1))
            self._add_field(owner, f"repeated uint64 {name}_span = {bulk.span}".split(), package)
