"""What a runtime would compute wrongly, or refuse to load, if each node became one layer."""

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import Fixed, assert_converts, floats, parse, single_node, write
from tests.support.runtimes import assert_same, convert, run, run_onnx

X, INF, GREATEST = floats(2, 3, 4, 5), np.inf, np.finfo(np.float32).max


def case(op_type, *inputs, **settings):
    return pytest.param(op_type, inputs, settings, id=op_type)


CASES = [
    case("ReduceSum", X, np.array([-1, 1]), keepdims=0),
    case("ReduceMean", X, np.array([3, 0, 1, 2]), keepdims=0),
    case("ReduceMax", X > 1, np.array([2])),
    case("ReduceMin", X < 1, np.array([0, 3]), keepdims=0),
    case("Squeeze", floats(1, 3, 1, 1), np.array([-1, 0])),
    case("Unsqueeze", X[0], np.array([4, 0])),
    case("Unsqueeze", floats(), np.array([0])),
    case("Tile", X, np.array([3, 2, 2, 4])),
    case("Pad", X, np.array([0, -1, 2, 1, 1, 2, -3, 0]), Fixed(7, np.float32)),
    case("Unique", np.float32([2, 1, 1, 3, 4, 3]), sorted=0),
    case("Unique", np.float32([2, 1, 1, 3, 4, 3]), sorted=0, outputs=2),
    case("Mod", np.float32([-3, 3, 0, INF, 7]), np.float32([INF, -INF, INF, INF, 4]), fmod=1),
    case("LRN", floats(1, 5, 2, 2) * 30, size=5),
    case("NonMaxSuppression", floats(1, 9, 4), floats(1, 2, 9), Fixed([3]), Fixed([0.1], "f4")),
    case("Cast", np.float64([INF, -INF, 1e300, 3e38, np.nan]), to=1),
]


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(("op_type", "inputs", "settings"), CASES)
def test_operator_matches(op_type, inputs, settings, dynamic, tmp_path):
    assert_converts(*single_node(op_type, *inputs, dynamic=dynamic, **settings), tmp_path, "ir11")


@pytest.mark.parametrize("auto_pad", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("kind", ["max", "mean", "mean with pads"])
def test_dilated_poolings_pad_themselves_at_any_size(kind, auto_pad, target, tmp_path):
    settings = {"kernel_shape": [2], "dilations": [3], "strides": [2], "auto_pad": auto_pad}
    settings |= {"count_include_pad": 1} if kind == "mean with pads" else {}
    x = floats(2, 3, 7) - 9
    model, feeds = single_node(
        "MaxPool" if kind == "max" else "AveragePool", x, dynamic=True, **settings
    )
    pads = (1, 2) if auto_pad == "SAME_UPPER" else (2, 1)
    fill = 0 if kind == "mean with pads" else np.nan
    padded = np.pad(x, [(0, 0), (0, 0), pads], constant_values=fill)
    wanted = (np.nanmax if kind == "max" else np.nanmean)([padded[..., :7:2], padded[..., 3::2]], 0)
    assert_same(run(convert(write(tmp_path, model), tmp_path, target), feeds), {"y0": wanted})


@pytest.mark.parametrize("fixed", [False, True])
@pytest.mark.parametrize("pads", [[-4, 2], [3, -5]])
def test_a_pad_may_crop_more_than_the_data(pads, fixed, target, tmp_path):
    given = Fixed(pads) if fixed else np.array(pads)
    model, feeds = single_node("Pad", np.int32([1, 2, 3]), given, Fixed(-1, np.int32))
    source = write(tmp_path, model)
    assert_same(run(convert(source, tmp_path, target), feeds), {"y0": np.int32([-1])})
    assert graphport.evaluate(graphport.load(source), list(feeds.values()))[0].tolist() == [-1]


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("inverse", [0, 1])
@pytest.mark.parametrize("length", [1, 7, 16, 400])
def test_fourier_transforms_keep_their_digits(length, inverse, dynamic, target, tmp_path):
    x = floats(2, length, 3, 2) + 5
    model, feeds = single_node("DFT", x, opset=17, inverse=inverse)
    shapes = {"inputs": "x0[?,?,3,2]"} if dynamic else {}
    got = run(convert(write(tmp_path, model), tmp_path, target, **shapes), feeds)["y0"]
    wanted = (np.fft.ifft if inverse else np.fft.fft)(x.astype(float) @ [1, 1j], axis=1)
    assert np.abs(got @ [1, 1j] - wanted).max() < 1e-6 * np.abs(wanted).max()


@pytest.mark.parametrize(("op_type", "sign"), [("ReduceMax", -1), ("ReduceMin", 1)])
def test_an_extreme_tells_infinity_from_the_last_finite_number(op_type, sign, tmp_path):
    text = f"(float[3,2] x) => (y) {{ masked = Add(x, mask) y = {op_type}<axes=[1]>(masked) }}"
    model = parse(text, mask=sign * np.float32([[INF, INF], [GREATEST, INF], [0, INF]]))
    assert_converts(model, {"x": floats(3, 2)}, tmp_path, "ir11")


@pytest.mark.parametrize("step", ["Floor", "Ceil", "Round", "Cast<to=6>"])
@pytest.mark.parametrize("constant", [False, True])
def test_rounded_quotients_are_exact(step, constant, tmp_path):
    random = np.random.default_rng(0)
    divisors = np.float32([*range(1, 1001), *random.uniform(-9, 9, 3000)])
    x = divisors * (random.integers(-4000, 4000, 4000) / 2).astype(np.float32)
    if step != "Cast<to=6>":
        x[:2], divisors[2:4] = (INF, np.nan), (0, INF)
    inputs, weights = ("", {"d": divisors}) if constant else (", float[4000] d", {})
    model = parse(f"(float[4000] x{inputs}) => (y) {{ q = Div(x, d) y = {step}(q) }}", **weights)
    feeds = {"x": x, "d": divisors}
    got = run(convert(write(tmp_path, model), tmp_path, "ir11"), feeds)
    np.testing.assert_array_equal(got["y"], run_onnx(model.SerializeToString(), feeds)["y"])


@pytest.mark.parametrize("op_type", ["Div", "Sub", "Mod"])
def test_a_reduction_of_integers_stays_the_second_operand(op_type, tmp_path):
    text = f"(int64[3] x) => (y) {{ p = ReduceProd<keepdims=0>(x) y = {op_type}(n, p) }}"
    assert_converts(parse(text, n=17), {"x": np.array([1, 1, 5])}, tmp_path, "ir11")
