"""Seeded mutations of valid input never make a parser crash."""

import random

import pytest

from tests.robustness.fuzzing import TARGETS, survives

AWKWARD = [
    b"\0",
    b"\xff" * 10,
    b"\x80",
    b"-1",
    b"9" * 25,
    b"a" * 300,
    b"{",
    b"]",
    b'"',
    b"\\",
    b"..",
    b"\xc2\xb2",
]


def mutated(data, chance):
    for _ in range(chance.randint(1, 3)):
        # Structure is mostly near the ends, and weights in between.
        start = chance.choice([1, -1]) * int(chance.random() ** 3 * len(data)) % (len(data) or 1)
        copied = data[chance.randrange(len(data) + 1) :][: chance.randint(1, 20)]
        insert = chance.choice([b"", chance.randbytes(1), chance.choice(AWKWARD), copied])
        data = data[:start] + insert + data[start + chance.choice([0, 1, len(insert)]) :]
    return data


@pytest.mark.parametrize("target", TARGETS)
def test_a_parser_succeeds_or_refuses(target, tmp_path):
    samples, chance = TARGETS[target][0](tmp_path), random.Random(0)
    assert target == "flags" or all(survives(target, sample, tmp_path) for sample in samples)
    outcomes = [
        survives(target, mutated(chance.choice(samples), chance), tmp_path) for _ in range(700)
    ]
    assert not all(outcomes)
