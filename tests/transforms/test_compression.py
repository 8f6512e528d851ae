"""--fp16."""

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import SUFFIXES, assert_same, openvino_core, run, run_onnx


def compressed(model, folder, target):
    return graphport.convert(write(folder, model), folder / f"m{SUFFIXES[target]}", fp16=True)


def test_weights_take_half_the_space_and_are_only_rounded(tmp_path, target):
    text = "(float[1,32,5,5] x) => (float[1,64,3,3] y) { y = Conv<group=2>(x, w, bias) }"
    weights, x = {"w": floats(64, 16, 3, 3), "bias": floats(64)}, floats(1, 32, 5, 5)
    report = compressed(parse(text, **weights), tmp_path, target)
    assert report.after.bytes < 0.6 * report.before.bytes
    rounded = {name: w.astype(np.float16).astype(np.float32) for name, w in weights.items()}
    expected = run_onnx(parse(text, **rounded).SerializeToString(), {"x": x})
    assert_same(run(report.files[0], {"x": x}), expected)
    assert report.notes == []


def test_openvino_knows_the_weights_as_compressed(tmp_path):
    model = parse("(float[1,8] x) => (float[1,8] y) { y = MatMul(x, w) }", w=floats(8, 8))
    read = openvino_core().read_model(compressed(model, tmp_path, "ir11").files[0])
    (convert,) = (op for op in read.get_ops() if op.get_type_name() == "Convert")
    assert "decompression_0" in convert.get_rt_info()


LOWEST = np.finfo(np.float32).min


@pytest.mark.parametrize(
    ("operator", "values", "reason"),
    [
        ("Add", [[0, 0, LOWEST], [LOWEST] * 3], "-3.4e+38, which is beyond f16"),
        ("Add", LOWEST, "beyond f16"),
        ("Add", [[0, -np.inf, 1e5], [1, 2, 3]], "1e+05, which is beyond f16"),
        ("Div", [[1, 2, 1e-9], [1, 2, 3]], "some of its values are too small"),
        ("Add", [[4097, 4099, 4098], [1, 2, 3]], "whole numbers"),
    ],
)
def test_what_f16_would_damage_stays_and_is_listed(operator, values, reason, tmp_path, target):
    text = f"(float[2,3] x) => (float[2,3] y) {{ z = {operator}(x, mask) y = Softmax(z) }}"
    model, feeds = parse(text, mask=np.float32(values)), {"x": floats(2, 3)}
    report = compressed(model, tmp_path, target)
    assert_same(run(report.files[0], feeds), run_onnx(model.SerializeToString(), feeds))
    (note,) = report.notes
    assert note.startswith("'mask' stays f32")
    assert reason in note


@pytest.mark.parametrize(
    "node", ["y = MatMul(x, tiny)", "y = Pow(x, exponents)", "y = Div(x, third)"]
)
def test_tiny_weights_exponents_and_scalars_stay_exact(node, tmp_path, target):
    weights = {"tiny": floats(6, 6) * 1e-7, "exponents": floats(6), "third": np.float32(1 / 3)}
    model = parse(f"(float[1,6] x) => (float[1,6] y) {{ {node} }}", **weights)
    feeds = {"x": np.abs(floats(1, 6)) * 100}
    got = run(compressed(model, tmp_path, target).files[0], feeds)
    assert_same(got, run_onnx(model.SerializeToString(), feeds))


def test_the_frequencies_of_a_rotary_embedding_stay_exact(tmp_path, target):
    text = "(float[N,1] x) => (y) { a = MatMul(x, f) b = Concat<axis=1>(a, a) y = Cos(b) }"
    model = parse(text, f=np.geomspace(0.9, 1e-3, 8, dtype=np.float32)[None])
    feeds = {"x": np.float32([[3], [2000]])}
    got = run(compressed(model, tmp_path, target).files[0], feeds)["y"]
    np.testing.assert_allclose(got, run_onnx(model.SerializeToString(), feeds)["y"], atol=1e-3)
