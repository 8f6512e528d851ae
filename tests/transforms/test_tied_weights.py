"""Weights that the source holds twice are stored once."""

import numpy as np
import pytest

import graphport
from graphport import DType, SourceFile, Tensor, testing
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import assert_same, convert, openvino_core, run, run_onnx
from tests.transforms.weighted_models import TOKENS, language_model, random_layers, weight_bytes


def stored(model, feeds, folder, target):
    """The bytes of the weights, in a conversion that gives the source's outputs."""
    converted = convert(source := write(folder, model), folder, target)
    assert_same(run(converted, feeds), run_onnx(source, feeds))
    return weight_bytes(converted)


@pytest.mark.parametrize("width", [64, 96, 1024])
def test_a_head_that_repeats_the_embedding(width, tmp_path, target):
    size = stored(language_model(width=width), TOKENS, tmp_path, target)
    assert size == pytest.approx(4 * width * (96 + 2 * 128), abs=300)


@pytest.mark.parametrize("change", [1e-6, -0.0, np.nan])
def test_one_other_value_keeps_them_apart(change, tmp_path):
    table = floats(96, 64)
    table[50, 1] = 0
    head = table.T.copy()
    head[1, 50] = change
    graph = graphport.load(write(tmp_path, language_model(table, head)))
    tensors = [node.op.tensor for node in graph.nodes(graphport.Constant)]
    assert {(96, 64), (64, 96)} <= {tensor.shape for tensor in tensors}


def test_equal_kernels_of_a_convolution_and_a_transposed_one(tmp_path, target):
    text = "(float[1,16,6,6] x) => (y) { h = Conv(x, a) y = ConvTranspose(h, b) }"
    kernel = floats(16, 16, 3, 3)
    size = stored(parse(text, a=kernel, b=kernel), {"x": floats(1, 16, 6, 6)}, tmp_path, target)
    assert size < 1.1 * kernel.nbytes


def test_both_branches_share_the_weights_and_their_transposes(tmp_path, target):
    text = """(int64[N] ids, bool flag) => (float[N,40] y) { y = If(flag) <
        then_branch = a () => (a) { u = Gather(t, ids) v = MatMul(u, h) w = Transpose(k)
                                    a = MatMul(v, w) },
        else_branch = e () => (e) { p = Gather(t2, ids) q = MatMul(p, h) r = Transpose(k)
                                    s = MatMul(q, r) e = Neg(s) }> }"""
    table, other = floats(96, 64), floats(40, 96)
    model = parse(text, t=table, t2=table, h=table.T, k=other)
    size = stored(model, {"ids": np.array([1, 5]), "flag": np.array(False)}, tmp_path, target)
    assert size < 1.05 * (table.nbytes + other.nbytes)


def test_a_product_reads_the_embedding_without_a_transpose(tmp_path):
    graphport.optimize(graph := graphport.load(write(tmp_path, language_model())))
    assert "Transpose" not in testing.operators(graph)


@pytest.mark.parametrize("zeros", [0, 0.9])
def test_weights_that_differ_are_read_only_once(zeros, tmp_path, monkeypatch):
    weights = {f"w{i}": floats(128, 128, seed=i) for i in range(12)}
    for i, matrix in enumerate(weights.values()):
        matrix[np.random.default_rng(i).random(matrix.shape) < zeros] = 0
    steps = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(12))
    source = write(tmp_path, parse(f"(float[1,128] x0) => (x12) {{ {steps} }}", **weights))
    lengths, read = [], SourceFile.read
    monkeypatch.setattr(SourceFile, "read", lambda *a: lengths.append(len(b := read(*a))) or b)
    graphport.load(source, disable=["tied-weights"])
    before = sum(lengths)
    graphport.load(source)
    assert 0 < sum(lengths) - 2 * before < 0.01 * source.stat().st_size


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 20))]
)
def test_random_layers(seed, tmp_path, target):
    stored(*random_layers(seed), tmp_path, target)


def test_an_old_target_takes_tied_weights(tmp_path):
    source, file = write(tmp_path, language_model()), tmp_path / "old.xml"
    graphport.convert(source, file, to="ir10", inputs=["ids[1,3]"])
    feeds = {"ids": np.array([[3, 0, 95]])}
    request = openvino_core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert_same({"y": request(feeds["ids"])[0]}, run_onnx(source, feeds))


def test_a_run_of_values_is_read_without_the_rest(tmp_path):
    values = floats(6, 5)
    (tmp_path / "data").write_bytes(b"head" + values.tobytes())
    stored = Tensor.in_file(DType.f32, (6, 5), SourceFile(tmp_path / "data"), 4, values.nbytes)
    for tensor in (stored, Tensor.of(values), Tensor.of(np.asfortranarray(values))):
        for start, count in ((0, 0), (7, 9), (28, 5), (40, 2)):
            np.testing.assert_array_equal(tensor.peek(start, count), values.flat[start:][:count])
    assert Tensor.computed(DType.f32, (6, 5), np.abs, stored).peek(0, 1) is None


def test_equal_integer_weights_with_other_scales(tmp_path, target):
    text = """(float[3,64] x) => (float[3,64] y) {
        u = DequantizeLinear(a, s) v = DequantizeLinear(b, t) h = MatMul(x, u) y = MatMul(h, v) }"""
    steps, scales = (floats(64, 64) * 30).astype(np.int8), abs(floats(2, 64)) / 99
    model = parse(text, a=steps, b=steps, s=scales[0], t=scales[1])
    converted, x = convert(write(tmp_path, model), tmp_path, target), floats(3, 64)
    assert_same(run(converted, {"x": x}), {"y": x @ (steps * scales[0]) @ (steps * scales[1])})
    assert weight_bytes(converted) < 1.2 * steps.nbytes
