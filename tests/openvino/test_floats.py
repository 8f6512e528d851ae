"""The edges of floats in IR: last digits before a jump, NaN, infinity and range."""

import ml_dtypes
import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import DType
from graphport_ops.loops import loop
from graphport_ops.terms import Term
from tests.openvino.formulas import assert_exact, compiled

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

F32, INF, NAN = np.float32, np.inf, np.nan
LARGEST = np.finfo(F32).max
SPECIAL = F32([NAN, INF, -INF, 0, 1, -2.5, LARGEST, -LARGEST])
PAIRS = [side.reshape(-1) for side in np.meshgrid(SPECIAL, SPECIAL)]


def floats(count, orders, seed=0):
    source = np.random.default_rng(seed)
    return F32(source.normal(size=count) * 10 ** source.uniform(-orders, orders, count))


def floored_in_a_loop(x):
    return Term(x.b, loop(x.b, 1, [], [x.port], lambda b, i, y: [b.add(ops.Floor(), y)])[0])


JUMPS = {
    "reshaped": (lambda q: q.reshape(-1, 2).floor(), lambda q: np.floor(q.reshape(-1, 2))),
    "scaled": (lambda q: (q * 255).to(DType.i32), lambda q: np.int32(q * 255)),
    "compared": (lambda q: abs(q) >= 3, lambda q: abs(q) >= 3),
    "shifted": (lambda q: (q * 0.1 + 0.3 + 0.7).ceil(), lambda q: np.ceil(q * 0.1 + 0.3 + 0.7)),
    "nested": (floored_in_a_loop, lambda q: np.floor(q)[None]),
}


@pytest.mark.parametrize("jump", JUMPS)
def test_a_quotient_is_exact_on_any_way_to_a_jump(jump, tmp_path):
    y = F32(np.arange(1, 1001))
    x, (function, reference) = y * F32(np.arange(1000) % 31), JUMPS[jump]
    assert_exact(lambda x, y: function(x / y), reference(x / y), tmp_path, x, y)


def test_remainders_are_exact(tmp_path):
    x, y = floats(4000, 7), floats(4000, 7, seed=1)
    x[:1000] = y[:1000] * F32(np.arange(1000))
    edges = abs(PAIRS[0]) != LARGEST
    x, y = np.append(x, PAIRS[0][edges]), np.append(y, PAIRS[1][edges])
    expected = [np.fmod(x, y), np.mod(x, y), np.mod(x, F32(360))]
    assert_exact(lambda x, y: [x.apply(ops.Mod(), y), x % y, x % 360], expected, tmp_path, x, y)
    with pytest.raises(RuntimeError, match="Mod: the quotient is too large"):
        compiled(lambda x: x % 3, tmp_path, [1.0])(F32([1e30]))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_round_trip_through_16_bits_rounds(dtype, tmp_path):
    halves = F32(np.arange(2040, 2060)[:, None] * [1, 1 / 8, 2.0**-25]).reshape(-1)
    x = np.concatenate([floats(2000, 9), halves, SPECIAL, F32([65519, 65520, 257, 259])])
    narrow = DType.of(np.dtype(dtype))
    expected = x.astype(dtype).astype(F32)[None]
    assert_exact(lambda x: x.to(narrow).unsqueeze([0]).to(DType.f32), expected, tmp_path, x)


def test_nan_and_infinity_pass_as_in_numpy(tmp_path):
    x, y = PAIRS

    def everything(x, y):
        both = x.unsqueeze([1]).apply(ops.Concat(axis=1), y.unsqueeze([1]))
        extremes = [both.apply(kind(), [1]) for kind in (ops.ReduceMax, ops.ReduceMin)]
        tests = [
            x.apply(ops.IsNaN()),
            x.apply(ops.IsInf()),
            x.apply(ops.IsInf(detect_positive=False)),
        ]
        limited = [
            x.apply(ops.Relu()),
            x.apply(ops.Clamp(min=0, max=6)),
            x.at_least(y),
            x.at_most(y),
        ]
        return [*extremes, *(test.select(0, y) for test in tests), *limited]

    expected = [np.maximum(x, y), np.minimum(x, y)]
    expected += [np.where(test, 0, y) for test in (np.isnan(x), np.isinf(x), x == -INF)]
    expected += [np.maximum(x, 0), np.clip(x, 0, 6), np.maximum(x, y), np.minimum(x, y)]
    assert_exact(everything, expected, tmp_path, x, y)


def test_nan_is_neither_greater_nor_less(tmp_path):
    def compared(x, y):
        return [x > y, x >= y, x < y, x <= y, x > 0, x >= 1]

    assert_exact(compared, compared(*PAIRS), tmp_path, *PAIRS)


def test_a_nan_behind_weights_reaches_the_test_for_it(tmp_path):
    def missing(x):
        return x.apply(ops.MatMul(), np.ones((2, 2), F32)).apply(ops.Relu()).apply(ops.IsNaN())

    expected = np.array([[True, True], [False, False]])
    assert_exact(missing, expected, tmp_path, F32([[NAN, 1], [2, 1]]))


def test_softplus_keeps_its_digits(tmp_path):
    x = np.linspace(-80, 30, 999, dtype=F32)
    (got,) = compiled(lambda x: x.apply(ops.Softplus()), tmp_path, x)(x)
    np.testing.assert_allclose(got, np.logaddexp(0, np.float64(x)), rtol=1e-4)


def test_a_range_of_floats_has_the_right_length(tmp_path):
    run = compiled(
        lambda x, y: Term(x.b, x.b.add(ops.Range(), 0.0, x.port, y.port)), tmp_path, 1.0, 1.0
    )
    for count in range(-3, 60):
        for step in F32([0.1, -0.04, 1 / 47, 3]):
            stop = step * F32(count)
            assert len(run(stop, step)[0]) == len(np.arange(0, float(stop), float(step)))


@pytest.mark.parametrize(
    ("function", "reference", "wide", "node"),
    [
        (lambda x: x + 1, lambda x: x + 1, 1e300, "x0"),
        (lambda x: x.apply(ops.Exp()).apply(ops.Log()), lambda x: x, 100, "Exp"),
        (lambda x: x.apply(ops.Exp()).apply(ops.Log()), lambda x: x, -200, "Log"),
        (lambda x: x / (x * x).apply(ops.Sqrt()), np.sign, 1e30, "Multiply"),
        (lambda x: (x > 5).select(-INF, x), lambda x: x, 9, "y0"),
    ],
)
def test_doubles_match_or_stop_beyond_the_range_of_f32(function, reference, wide, node, tmp_path):
    x = np.float64([3, NAN])
    run = compiled(function, tmp_path, x)
    np.testing.assert_allclose(run(x)[0], reference(x), rtol=1e-5)
    with pytest.raises(RuntimeError, match=f"{node}: an f64 "):
        run(np.float64([3, wide]))


def test_double_constants_beyond_the_range_of_f32(tmp_path):
    x = F32([1, 2])
    masked = np.float64([0, -INF])
    assert_exact(lambda x: (x.to(DType.f64) + masked).to(DType.f32), F32([1, -INF]), tmp_path, x)
    assert_exact(lambda x: x.to(DType.f64).at_most(1e300), np.float64(x), tmp_path, x)
    for factor in (1e300, 1e-300):
        with pytest.raises(graphport.UnsupportedError, match="beyond the range of f32"):
            compiled(lambda x, factor=factor: x.to(DType.f64) * factor, tmp_path, x)
