"""Integers in IR are exact, or the run stops. The expected values are NumPy's."""

import itertools
import random

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import DType
from graphport_ops.loops import loop
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example
from tests.openvino.formulas import assert_exact, compiled, guards
from tests.support.runtimes import save

STOP = "more than the 32 bits"


def truncated(x, y):
    return (x - np.fmod(x, y)) // y


BINARY = {
    ops.Add: np.add,
    ops.Subtract: np.subtract,
    ops.Multiply: np.multiply,
    ops.Divide: truncated,
    ops.Mod: np.fmod,
    ops.FloorMod: np.mod,
    ops.Maximum: np.maximum,
    ops.Minimum: np.minimum,
    ops.BitwiseXor: np.bitwise_xor,
    ops.BitwiseAnd: np.bitwise_and,
}
COMPARISONS = {
    ops.Equal: np.equal,
    ops.NotEqual: np.not_equal,
    ops.Less: np.less,
    ops.LessEqual: np.less_equal,
    ops.Greater: np.greater,
    ops.GreaterEqual: np.greater_equal,
}
UNARY = {
    ops.Abs: np.abs,
    ops.Negative: np.negative,
    ops.Sign: np.sign,
    ops.Relu: lambda x: np.maximum(x, 0),
    ops.BitwiseNot: np.invert,
}
REDUCTIONS = {
    ops.ReduceSum: np.add,
    ops.ReduceProd: np.multiply,
    ops.ReduceMax: np.maximum,
    ops.ReduceMin: np.minimum,
}
TYPES = ["int8", "uint8", "int16", "uint16", "int32"]


def numbers(dtype, count, seed=0):
    """Of every magnitude, with the ends of the type and their neighbours."""
    limits, source = np.iinfo(dtype), np.random.default_rng(seed)
    values = source.integers(limits.min, limits.max, count, dtype, endpoint=True)
    values >>= source.integers(0, limits.bits, count).astype(dtype)
    ends = np.array([limits.min, limits.min + 1, limits.max - 1, limits.max, 1, 2], dtype)
    return np.where(source.random(count) < 0.15, source.choice(ends, count), values)


@pytest.mark.parametrize("dtype", TYPES)
def test_each_elementwise_operator_is_exact(dtype, tmp_path):
    x, y = numbers(dtype, 3000), numbers(dtype, 3000, seed=1)
    y[y == 0] = 3
    x[:500] = y[:500] * numbers(dtype, 500, seed=2) + np.arange(500).astype(dtype) % 3 - 1
    x[(y.astype(int) == -1) & (x == np.iinfo(dtype).min)] = 3
    x[500:600] = y[500:600] + np.arange(100).astype(dtype) % 2
    binary = BINARY | COMPARISONS

    def everything(x, y):
        others = [(x > 7).select(x, y), x.apply(ops.Power(), 3), x.apply(ops.Power(), y % 32)]
        others += [x / 7, x.apply(ops.Pad(), [1], [1], y.take(9))]
        return [*(x.apply(k(), y) for k in binary), *(x.apply(k()) for k in UNARY), *others]

    expected = [*(f(x, y) for f in binary.values()), *(f(x) for f in UNARY.values())]
    expected += [np.where(x > 7, x, y), x**3, x ** (y % 32), truncated(x, x.dtype.type(7))]
    assert_exact(everything, [*expected, np.pad(x, 1, constant_values=y[9])], tmp_path, x, y)


@pytest.mark.parametrize("dtype", TYPES)
def test_conversions_keep_the_low_bits(dtype, tmp_path):
    x = numbers(dtype, 100)

    def conversions(x):
        return [x.to(DType.of(np.dtype(other))).to(DType.f32) / 2 for other in TYPES]

    expected = [x.astype(other).astype(np.float32) / 2 for other in TYPES]
    assert_exact(conversions, expected, tmp_path, x)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32"])
@pytest.mark.parametrize("shape", [(3, 4, 5), (3, 0, 5)], ids=str)
def test_reductions_are_exact(dtype, shape, tmp_path):
    x = numbers(dtype, np.prod(shape)).reshape(shape)
    kinds = list(REDUCTIONS)[: None if x.size else 2]
    cases = list(itertools.product(kinds, [((1,), True), ((-1, 1), False)]))

    def everything(x):
        return [x.apply(kind(keep_dims=keep), list(axes)) for kind, (axes, keep) in cases]

    expected = [REDUCTIONS[k].reduce(x, axes, dtype, keepdims=keep) for k, (axes, keep) in cases]
    assert_exact(everything, expected, tmp_path, x)


def test_products_and_means_are_exact(tmp_path):
    x, y = numbers("int32", 24).reshape(2, 3, 4), numbers("int32", 16, seed=1).reshape(4, 4)

    def products(x, y):
        turned = ops.MatMul(transpose_a=True, transpose_b=True)
        matrices = [x.apply(ops.MatMul(), y), y.apply(turned, x), x.apply(ops.MatMul(), y.take(0))]
        sums = [x.apply(ops.Einsum(equation="abc,cc->ba"), y), (x / 9).apply(ops.ReduceMean(), [1])]
        return matrices + sums

    mean = truncated(truncated(x, 9).sum(1, np.int32), 3)
    expected = [x @ y, y.T @ x.transpose(0, 2, 1), x @ y[0], np.einsum("abc,cc->ba", x, y), mean]
    assert_exact(products, expected, tmp_path, x, y)


def random_program(source, dtype):
    """Steps of an operator's Term form, its NumPy form, and the places of its operands."""
    steps = []
    for count in range(2, source.randint(4, 8)):
        places = [source.randrange(count) if source.random() < 0.5 else count - 1 for _ in "xy"]
        kind = source.choice([*BINARY, *UNARY, *COMPARISONS])
        constant = dtype(source.choice([1, 3, 1000, 65537, 2**24 + 1]))
        fixed = kind in (ops.Divide, ops.Mod, ops.FloorMod) or source.random() < 0.3
        steps.append((kind, places, constant if fixed else None))
    return steps


def run_program(steps, values):
    for kind, places, constant in steps:
        x, y = values[places[0]], values[places[1]] if constant is None else constant
        operands = [] if kind in UNARY else [y]
        if isinstance(x, Term):
            z = x.apply(kind(), *operands)
            values.append(z.select(values[0], x) if kind in COMPARISONS else z)
        else:
            z = (BINARY | UNARY | COMPARISONS)[kind](x, *operands)
            values.append(np.where(z, values[0], x) if kind in COMPARISONS else z)
    return values


@pytest.mark.parametrize("seed", range(30))
def test_random_programs_match_or_stop_for_a_reason(seed, tmp_path):
    dtype = [np.int32, np.int64, np.int64][seed % 3]
    steps = random_program(random.Random(seed), dtype)
    x, y = (numbers("int32", 60, seed + n).astype(dtype).reshape(-1, 2) for n in (0, 1))
    x[-5:] = numbers(dtype, 10, seed).reshape(-1, 2)
    run = compiled(
        lambda *xy: run_program(steps, list(xy))[-1], tmp_path, x[0], y[0], dynamic=seed % 2
    )
    for pair in zip(x, y, strict=True):
        values = run_program(steps, list(pair))
        try:
            (got,) = run(*pair)
        except RuntimeError as error:
            assert STOP in str(error)
            assert np.abs(np.float32(values)).max() >= 2**31
        else:
            np.testing.assert_array_equal(got, values[-1])


def doubled(x, trips):
    (y,) = loop(x.b, trips.port, [x.port], [], lambda b, i, y: [b.add(ops.Add(), y, y)])
    return Term(x.b, y)


TABLE = np.array([5, 2**40])


@pytest.mark.parametrize(
    ("function", "fits", "result", "wide", "node"),
    [
        (lambda x: x + 1, [[7]], [8], [[2**40]], "x0"),
        (lambda x: x * x, [[46340]], [46340**2], [[46341]], "Multiply"),
        (lambda x: x.sum(0), [[2**30, 2**30 - 1]], 2**31 - 1, [[2**30, 2**30]], "ReduceSum"),
        (lambda x: x.to(DType.i64), [[2.0**30]], [2**30], [[2.0**31]], "Convert"),
        (lambda x: x.apply(ops.ShiftLeft(), 30), [[1]], [2**30], [[4]], "ShiftLeft"),
        (lambda x: x - 1, np.uint32([[1]]), [0], np.uint32([[0]]), "Subtract"),
        (lambda i: Term(i.b, i.b.constant(TABLE)).take(i), [[0]], [5], [[1]], "y0"),
        (doubled, [[1], 30], [2**30], [[1], 31], "Add"),
    ],
)
def test_a_run_that_needs_more_than_32_bits_stops(function, fits, result, wide, node, tmp_path):
    run = compiled(function, tmp_path, *fits)
    assert run(*fits)[0].tolist() == result
    for _ in range(2):
        with pytest.raises(RuntimeError, match=f"{node}: an integer needs {STOP}"):
            run(*wide)
    assert run(*fits)[0].tolist() == result


def test_what_needs_only_the_order_of_wide_integers_matches(tmp_path):
    x = np.array([0, 1, 2**24 + 1, 2**32, 2**32 + 1, -(2**40), 2**63 - 1])

    def tests(x):
        return [x.equals(1), x.to(DType.boolean), x - 1 > 0, x.reshape(-1, 1).to(DType.f32)]

    expected = [x == 1, x != 0, x - 1 > 0, x.astype(np.float32)[:, None]]
    assert_exact(tests, expected, tmp_path, x)


def test_wide_constants_serve_as_bounds(tmp_path):
    x, limits = np.int32([2**31 - 1, -(2**31), 5]), np.array([2**40, -(2**40), 5])

    def bounded(x):
        x = x.to(DType.i64)
        return [x.at_most(2**63 - 1).at_least(-(2**63)), x < limits, x.equals(limits)]

    assert_exact(bounded, [x.astype(np.int64), x < limits, x == limits], tmp_path, x)


@pytest.mark.parametrize("forwards", [False, True])
def test_a_slice_may_end_at_either_of_two_wide_constants(forwards, tmp_path):
    def cut(x, flag):
        return x.apply(ops.Slice(), [1], flag.select(2**63 - 1, 1 - 2**63), [1], [0])

    x = np.float32([1, 2, 3])
    assert_exact(cut, x[1 : 3 * forwards], tmp_path, x, np.array([forwards]))


@pytest.mark.parametrize("size", [1, 70_000])
def test_arithmetic_with_a_wide_constant_is_refused_unless_asked_for(size, tmp_path):
    factors = np.append(np.ones(size - 1, np.int64), 2**40)
    example = Example(lambda x: x * factors, [3])
    with pytest.raises(graphport.UnsupportedError, match=r"(?s)beyond 32 bits.*ir-number-ranges"):
        save(example.graph(), tmp_path, "ir11")
    assert save(example.graph(), tmp_path, "ir11", disable=["ir-number-ranges"]).exists()


def test_tokens_masks_and_positions_get_no_guard(tmp_path):
    def embeddings(tokens, mask, past):
        table = Term(tokens.b, tokens.b.constant(np.ones((50, 4), np.float32)))
        positions = mask.apply(ops.CumSum(), 1) * mask - 1 + past
        counted = (~tokens.equals(1)).to(DType.i64).apply(ops.CumSum(), 1) + 1
        looked_up = table.take(tokens) + table.take(positions) + table.take(counted)
        bias = (1 - mask.unsqueeze([2]).to(DType.f32)) * (mask.size(1) * 2).to(DType.f32)
        return mask.unsqueeze([2]).to(DType.boolean).select(looked_up, bias)

    example = Example(embeddings, [[3, 1]], [[1, 0]], 0, dynamic=True)
    assert guards(save(example.graph(), tmp_path, "ir11")) == 0
