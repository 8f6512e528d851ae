"""However a message is spelled, the text parser reads what the protobuf library does."""

import math
import random

import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf import text_format as library

from graphport import ModelError, text_format

FILE = """
    name: "sample" package: "pkg"
    enum_type { name: "Kind" value { name: "MAX" number: 0 } value { name: "e1" number: 1 } }
    message_type {
        name: "Sample" extension_range { start: 100 end: 200 }
        field { name: "whole" number: 1 label: LABEL_REPEATED type: TYPE_INT64 }
        field { name: "size" number: 2 label: LABEL_REPEATED type: TYPE_UINT64 }
        field { name: "real" number: 3 label: LABEL_REPEATED type: TYPE_DOUBLE }
        field { name: "info" number: 4 label: LABEL_REPEATED type: TYPE_STRING }
        field { name: "kind" number: 5 label: LABEL_REPEATED type_name: "Kind" }
        field { name: "inner" number: 6 label: LABEL_REPEATED type_name: "Sample" }
    }
    extension {
        name: "more" number: 100 label: LABEL_REPEATED type_name: "Sample" extendee: "Sample"
    }
    extension { name: "e5" number: 101 label: LABEL_REPEATED type: TYPE_INT64 extendee: "Sample" }
"""
POOL = descriptor_pool.DescriptorPool()
POOL.Add(library.Parse(FILE, descriptor_pb2.FileDescriptorProto()))
Sample = message_factory.GetMessageClassesForFiles(["sample"], POOL)["pkg.Sample"]

PIECES = [
    *("a", "9", " ", "#", "$x", "é", "模", "😀", "\ufeff", "\t", "\r", "{", "u00e9", "\\\\"),
    *(r"\a", r"\b", r"\f", r"\n", r"\r", r"\t", r"\v", r"\'", r"\"", r"\0 ", r"\12 ", r"\1011"),
    *(r"\x9 ", r"\x41", r"\x4Ab", r"\xc3\xa9", r"\303\251", r"\u00e9", r"\u6A21", r"\U0001F600"),
]
REALS = """1 -7 +2 1. .5 -.5e1 1e3 1E-3 2.5e+2 1f 1.5f 0.1 1e400 123456789012345678901234567890
    inf -inf Inf -Infinity infinity inff -inff nan NaN nanf"""


class Speller:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def gap(self):
        return self.pick(["", "", " ", "\t", "\n", "\r\n", " # it's \"{\n", " # a\rwhole: 1\n"])

    def message(self, depth=0):
        count = self.random.randint(0, 4) if depth < 3 else 0
        return "".join(self.field(depth) + self.pick([" ", ",", ";", "\n"]) for _ in range(count))

    def field(self, depth):
        name, value = self.pick(
            [
                ("whole", lambda: self.integer(self.pick(["", "-"]), 63)),
                ("[pkg.e5]", lambda: self.integer("", 63)),
                ("size", lambda: self.integer("", 64)),
                ("real", lambda: self.pick(REALS.split())),
                ("info", self.string),
                ("kind", lambda: self.pick(["MAX", "e1"])),
                ("inner", lambda: self.block(depth)),
                (self.pick(["[pkg.more]", "[ pkg . more ]"]), lambda: self.block(depth)),
            ]
        )
        colon = self.pick([":", ""]) if name == "inner" or "more" in name else ":"
        if self.random.random() < 0.25:
            items = (self.gap() + value() for _ in range(self.random.randint(0, 3)))
            return f"{name}:[{','.join(items)}{self.gap()}]"
        return self.gap() + name + self.gap() + colon + self.gap() + value()

    def block(self, depth):
        return self.pick(["{%s}", "<%s>"]) % self.message(depth + 1)

    def integer(self, sign, bits):
        number = self.random.getrandbits(self.pick([1, 8, 54, bits]))
        return sign + self.pick(["{}", "{}", "0x{:x}", "0X{:X}", "0{:o}", "{:_}"]).format(number)

    def string(self):
        parts = ("".join(self.random.choices(PIECES, k=3)) for _ in range(self.pick([1, 1, 3])))
        return self.gap().join(self.pick(['"%s"', "'%s'"]) % part for part in parts)


def assert_agree(ours, theirs):
    fields = {f"[{f.full_name}]" if f.is_extension else f.name: v for f, v in theirs.ListFields()}
    assert {name for name, values in ours.items() if values} == set(fields)
    for name, values in fields.items():
        for found, wanted in zip(ours[name], values, strict=True):
            if isinstance(wanted, Sample):
                assert_agree(found, wanted)
            elif name == "kind":
                assert found == ("MAX", "e1")[wanted]
            elif name == "real":
                # Without a schema, `inf` and `nan` may as well be members of an enum.
                number = float(found.replace("ff", "f")[:3] if isinstance(found, str) else found)
                assert number == wanted or (math.isnan(number) and math.isnan(wanted))
            else:
                assert (type(found), found) == (type(wanted), wanted)


@pytest.mark.parametrize("batch", range(4))
def test_random_spellings_mean_what_they_do_to_the_library(batch):
    for seed in range(250 * batch, 250 * (batch + 1)):
        text = Speller(seed).message() + "\n"
        parsed, expected = text_format.parse(text), library.Parse(text, Sample())
        assert_agree(parsed, expected)
        assert library.Parse(parsed.text(), Sample()).SerializeToString(
            deterministic=True
        ) == expected.SerializeToString(deterministic=True)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r"'\?'", "?"),
        (r"'\ud83d\ude00'", "😀"),
        (r"'\u005cn'", "\\n"),
        (r"'\501'", "A"),
        ("- 5", -5),
        ("- # sign\n 1.5F", -1.5),
        ("- inf", -math.inf),
    ],
)
def test_what_only_the_library_in_cpp_reads(text, value):
    assert text_format.parse(f"a: {text}") == {"a": [value]}


def test_a_packed_message_is_listed_under_its_url():
    parsed = text_format.parse("[type.example-1.com/pkg.Sample] { whole: 1 }")
    assert parsed == {"[type.example-1.com/pkg.Sample]": [{"whole": [1]}]}


@pytest.mark.parametrize("text", ["[]: 1", "[a.b: 1", r"a: '\ud83d'", "a: - b", "a: -", "a: 09"])
def test_what_is_malformed_is_refused(text):
    with pytest.raises(ModelError, match="line 1, column"):
        text_format.parse(text)
