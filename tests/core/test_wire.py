"""However a message is encoded, the scanner reads what the protobuf library does."""

import random

import onnx
import pytest
from google.protobuf.descriptor import FieldDescriptor

from graphport import ModelError, SourceFile
from graphport._reading.wire_scanner import SPAN_NUMBERS, field_header, varint
from graphport_onnx.messages import SCHEMA

FIXED = {FieldDescriptor.TYPE_FLOAT: (4, 5), FieldDescriptor.TYPE_DOUBLE: (8, 1)}
"""The width and the wire type."""
ON_THE_WAY_TO_WEIGHTS = {
    "graph",
    "initializer",
    "node",
    "attribute",
    "t",
    "sparse_tensor",
    "values",
}


def delimited(number, data):
    return field_header(number, len(data)) + data


def group(number, data):
    return varint(number << 3 | 3) + data + varint(number << 3 | 4)


class Encoder:
    """Writes messages in all the ways that the format allows and encoders avoid."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def message(self, described, depth=0):
        fields = [field for field in described.fields if field.number < SPAN_NUMBERS]
        bulk = [field for field in fields if f"{field.name}_span" in described.fields_by_name]
        likely = bulk or [field for field in fields if field.name in ON_THE_WAY_TO_WEIGHTS]
        pieces = []
        for _ in range(self.random.randint(0, 4) if depth < 6 else 0):
            field = self.random.choice(likely if likely and self.random.random() < 0.7 else fields)
            pieces.append(self.field(field, depth))
            if self.random.random() < 0.2:
                pieces.append(self.unknown() if self.random.random() < 0.7 else self.misfit(field))
        return b"".join(pieces)

    def field(self, field, depth):
        if field.message_type:
            return self.delimited(field.number, self.message(field.message_type, depth + 1))
        if field.name == "segment":  # We only ask whether it is there.
            return b""
        if field.type in (field.TYPE_BYTES, field.TYPE_STRING):
            return self.delimited(
                field.number, self.letters(self.random.choice([0, 3, 1023, 1500]))
            )
        width, wire_type = FIXED.get(field.type, (0, 0))
        if field.is_repeated and self.random.random() < 0.8:
            count = self.random.choice([0, 2, 128, 256, 300])
            return self.delimited(field.number, self.letters(count * (width or 1)))
        return varint(field.number << 3 | wire_type) + (self.letters(width) or b"\1")

    def delimited(self, number, data):
        header = field_header(number, len(data))
        if self.random.random() < 0.1:  # A length with a needless last byte.
            header = header[:-1] + bytes([header[-1] | 0x80, 0])
        return header + data

    def misfit(self, field):
        """A known number with another wire type is an unknown field."""
        return group(field.number, self.unknown())

    def unknown(self, depth=0):
        number = self.random.choice([999, 2**29 - 1, SPAN_NUMBERS + self.random.randrange(12)])
        match self.random.randrange(5 if depth < 3 else 4):
            case 0:
                return varint(number << 3) + varint(self.random.getrandbits(64))
            case 1:
                return varint(number << 3 | 1) + self.letters(8)
            case 2:
                return varint(number << 3 | 5) + self.letters(4)
            case 3:
                return delimited(number, self.letters(self.random.choice([2, 2000])))
        weights = delimited(9, self.letters(1200))
        return group(number, self.unknown(depth + 1) + weights + self.unknown(depth + 1))

    def letters(self, count):
        """As text, as varints and as floats, these are valid."""
        return self.random.randbytes(count).hex()[:count].encode()


def read(name, data, folder):
    (folder / "m").write_bytes(data)
    return SCHEMA.read(name, SourceFile(folder / "m"), "a model")


def compare(ours, theirs, data):
    """Returns the number of fields that were left in the file."""
    spanned = 0
    for field in ours.DESCRIPTOR.fields:
        if field.number >= SPAN_NUMBERS or field.name == "segment":
            continue
        found, wanted = getattr(ours, field.name), getattr(theirs, field.name)
        if spans := getattr(ours, f"{field.name}_span", None):
            assert not found
            pieces = (data[at : at + n] for at, n in zip(spans[::2], spans[1::2], strict=True))
            whole = type(theirs).FromString(delimited(field.number, b"".join(pieces)))
            assert getattr(whole, field.name) == wanted
            spanned += 1
            continue
        if not field.is_repeated:
            assert ours.HasField(field.name) == theirs.HasField(field.name), field.full_name
            found, wanted = ([found], [wanted]) if ours.HasField(field.name) else ([], [])
        for item, twin in zip(found, wanted, strict=True):
            if field.message_type:
                spanned += compare(item, twin, data)
            else:
                assert (item.decode() if isinstance(twin, str) and item != twin else item) == twin
    return spanned


@pytest.mark.parametrize("name", ["Model", "Graph", "Attribute", "Tensor", "Shape"])
def test_random_encodings_mean_what_they_do_to_onnx(name, tmp_path):
    theirs = onnx.TensorShapeProto if name == "Shape" else getattr(onnx, f"{name}Proto")
    spanned = 0
    for seed in range(200):
        data = Encoder(seed).message(SCHEMA.new(name).DESCRIPTOR)
        spanned += compare(read(name, data, tmp_path), theirs.FromString(data), data)
    assert spanned > 10 or name == "Shape"


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(delimited(4, bytes(1025)) + delimited(4, bytes(1027)), id="split float"),
        pytest.param(group(99, b"")[:-2], id="open group"),
        pytest.param(group(99, b"")[2:], id="unopened group"),
        pytest.param(group(99, b"")[:2] + group(98, b"")[2:], id="unpaired group"),
        pytest.param(group(99, b"")[:2] * 5000 + group(99, b"")[2:] * 5000, id="deep groups"),
    ],
)
def test_what_the_library_refuses_is_refused(data, tmp_path):
    with pytest.raises(Exception, match="Error parsing"):
        onnx.TensorProto.FromString(data)
    with pytest.raises(ModelError, match="damaged"):
        read("Tensor", data, tmp_path)
