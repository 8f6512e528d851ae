import operator
import random

import pytest

from graphport import Symbol, dims


def test_equal_expressions_are_equal():
    a, b = Symbol(), Symbol()
    assert a * b * 6 // (b * 2) == a * 3
    assert (a + 2) * 2 - 4 - a == a
    assert (a * 4 + 6) // 2 == a * 2 + 3
    assert (a + 1) // 2 == (1 + a) // 2
    assert a - a == 0
    assert dims.broadcast(dims.broadcast(a, b), a) == dims.broadcast(b, a)


def test_a_shared_name_proves_nothing():
    assert Symbol("N") != Symbol("N")


@pytest.mark.parametrize("seed", range(200))
def test_symbols_never_contradict_numbers(seed):
    """Build expressions on symbols and on numbers alike. All that is claimed must be true."""
    choose = random.Random(seed)
    pairs = [(Symbol("", 1, 9), choose.randint(1, 9)), (Symbol(), choose.randint(0, 9))]
    pairs += [(number, number) for number in (1, 2, 3, -2)]
    functions = [operator.add, operator.sub, operator.mul, operator.floordiv]
    for _ in range(25):
        (a, a_value), (b, b_value) = choose.choice(pairs), choose.choice(pairs)
        symbolic, numeric = choose.choice(
            [*zip(functions, functions, strict=True), (dims.minimum, min), (dims.maximum, max)]
        )
        if numeric is not operator.floordiv or b_value:
            pairs.append((symbolic(a, b), numeric(a_value, b_value)))
    for dim, value in pairs:
        lower, upper = dims.bounds(dim)
        assert lower <= value <= upper
        assert all(value == other_value for other, other_value in pairs if other == dim)


def test_endless_expressions_stay_cheap():
    size = Symbol("", 1, 100)
    for _ in range(5000):
        size = (size * size + 1) // 3
    assert size == size + 0
