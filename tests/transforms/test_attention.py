"""Attention, RMSNorm and rotary embeddings are found, and compute what they replace."""

from collections import Counter

import numpy as np
import onnx
import pytest

import graphport
import graphport_ops as ops
from graphport import testing
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import assert_same, convert, openvino_core, run, run_onnx, save
from tests.transforms.attention_models import LOWEST, decoder, numbers, random_attention

TARGETS = [("ir11", {}), ("onnx", {}), ("onnx", {"opset": 23}), ("onnx", {"opset": 11})]


def optimized(source):
    graph = graphport.load(source)
    graphport.optimize(graph)
    return graph


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 80))]
)
def test_every_spelling_becomes_one_node_and_keeps_its_blind_rows(seed, tmp_path):
    model, feeds, shared = random_attention(seed)
    source = write(tmp_path, model)
    graph, expected = optimized(source), run_onnx(source, feeds)
    (node,) = graph.nodes(ops.Attention)
    assert node.sources[1].dims[1] == shared and not any(graph.nodes(ops.Softmax))
    (evaluated,) = graphport.evaluate(graph, [feeds[name] for name in graph.input_types])
    assert_same({"y": evaluated}, expected)
    for target, options in TARGETS:
        assert_same(run(save(graph, tmp_path, target, **options), feeds), expected)


@pytest.mark.parametrize(
    ("steps", "outputs"),
    [
        ("w = Softmax<axis=2>(s)", "y"),
        ("w = Softmax(s)", "y, w"),
        ("w = Softmax(s)", "y, s"),
        ("t = Mul(s, negative) w = Softmax(t)", "y"),
        ("t = Add(s, s) w = Softmax(t)", "y"),
        ("m = Add(s, bias) t = Mul(m, small) w = Softmax(t)", "y"),
        ("t = Where(keep, s, negative) w = Softmax(t)", "y"),
        ("m = Where(keep, s, low) t = Add(m, bias) w = Softmax(t)", "y"),
        ("t = Add(s, larger) w = Softmax(t)", "y"),
    ],
)
def test_what_only_resembles_attention_stays(steps, outputs, tmp_path):
    text = f"""(float[1,2,3,3] q, float[1,2,3,3] k, float[1,2,3,3] v) => ({outputs})
               {{ s = MatMul(q, k) {steps} y = MatMul(w, v) }}"""
    weights = numbers(low=-1e9) | numbers(
        negative=-2.0, small=0.5, bias=floats(3, 3), larger=floats(2, 1, 3, 3)
    )
    source = write(tmp_path, parse(text, keep=floats(3, 3) > 0, **weights))
    assert not any(optimized(source).nodes(ops.Attention))


def test_heads_that_are_tiled_are_not_taken_for_shared(tmp_path):
    text = """(float[1,4,3,8] q, float[1,2,3,8] k) => (y) {
        one = Unsqueeze(k, axis) copies = Expand(one, twice) all = Reshape(copies, merged)
        kt = Transpose<perm=[0,1,3,2]>(all) s = MatMul(q, kt) w = Softmax(s) y = MatMul(w, all) }"""
    model = parse(text, **numbers(axis=[1], twice=[1, 2, 1, 1, 1], merged=[1, 4, 3, 8]))
    (node,) = optimized(write(tmp_path, model)).nodes(ops.Attention)
    assert node.sources[1].dims[1] == 4


def test_stacked_frames_are_not_taken_for_heads(target, tmp_path):
    text = """(float[1,T,8] x) => (y) { size = Shape(x) count = Gather(size, one)
        half = Div(count, two) sizes = Concat<axis=0>(one, half, rest) h = Reshape(x, sizes)
        t = Transpose<perm=[0,2,1,3]>(h) y = Softmax(t) }"""
    source = write(tmp_path, parse(text, **numbers(one=[1], two=[2], rest=[-1, 4])))
    feeds = {"x": floats(1, 6, 8)}
    assert_same(run(convert(source, tmp_path, target), feeds), run_onnx(source, feeds))


def test_heads_in_the_batch(target, tmp_path):
    text = """(float[N,T,8] q, float[N,8,S] k, float[N,S,4] v, float[T,S] bias) => (y)
              { s = MatMul(q, k) m = Add(s, bias) w = Softmax(m) y = MatMul(w, v) }"""
    source = write(tmp_path, parse(text))
    feeds = {"q": floats(6, 3, 8), "k": floats(6, 8, 5), "v": floats(6, 5, 4), "bias": floats(3, 5)}
    assert any(optimized(source).nodes(ops.Attention))
    assert_same(run(convert(source, tmp_path, target), feeds), run_onnx(source, feeds))


@pytest.mark.parametrize(
    ("angles", "fused"),
    [(np.tile(floats(1, 5, 1, 4), 2), True), (floats(1, 5, 1, 8), False)],
)
def test_a_rotation_needs_the_same_angles_in_both_halves(angles, fused, target, tmp_path):
    text = """(float[2,5,3,8] x) => (y) { a, b = Split<axis=3>(x, halves) n = Neg(b)
              t = Concat<axis=3>(n, a) c = Mul(cos, x) s = Mul(t, sin) y = Add(s, c) }"""
    model = parse(text, **numbers(halves=[4, 4], cos=np.cos(angles), sin=np.sin(angles)))
    source, feeds = write(tmp_path, model), {"x": floats(2, 5, 3, 8)}
    assert any(optimized(source).nodes(ops.RotaryEmbedding)) == fused
    options = {"opset": 23} if target == "onnx" else {}
    assert_same(run(convert(source, tmp_path, target, **options), feeds), run_onnx(source, feeds))


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        (ops.Attention(causal=True), ["q[2,4,3,8]", "k[2,2,5,8]", "v[2,2,5,4]"]),
        (ops.Attention(causal=True), ["q[2,4,3,8]", "k[1,1,5,8]", "v[1,1,5,4]", "m[3,5]"]),
        (ops.RotaryEmbedding(interleaved=True), ["x[2,3,5,8]", "c[1,5,3]", "s[1,5,3]"]),
        (ops.RMSNorm(axis=1), ["x[2,3,5]", "g[3,5]"]),
    ],
)
def test_the_decomposition_and_the_targets_agree_with_the_evaluation(op, inputs, tmp_path):
    graph = testing.build(lambda b, *ports: b.add(op, *ports), *inputs)
    testing.assert_same_outputs(testing.build(op.decompose, *inputs), graph)
    feeds = {name: floats(*t.shape, seed=ord(name)) for name, t in graph.input_types.items()}
    expected = {"y": graphport.evaluate(graph, list(feeds.values()))[0]}
    for target, options in TARGETS:
        assert_same(run(save(graph, tmp_path, target, **options), feeds), expected)


def test_onnx_keeps_the_operators_where_it_has_them(tmp_path):
    path = convert(write(tmp_path, decoder()), tmp_path, "onnx", opset=23)
    counts = Counter(node.op_type for node in onnx.load(path).graph.node)
    assert [counts[n] for n in ("Attention", "RMSNormalization", "RotaryEmbedding")] == [1, 1, 2]
    again = graphport.convert(path, tmp_path / "again.onnx")
    assert onnx.load(again.files[0]).opset_import[0].version == 23


def test_onnxruntime_fuses_the_decomposed_norm(tmp_path):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    options.log_severity_level = 4
    onnxruntime.InferenceSession(convert(write(tmp_path, decoder()), tmp_path, "onnx"), options)
    nodes = onnx.load(tmp_path / "optimized.onnx").graph.node
    assert "SimplifiedLayerNormalization" in [node.op_type for node in nodes]


def test_openvino_fuses_all_three(tmp_path):
    path = convert(write(tmp_path, decoder()), tmp_path, "ir11", stateful=True)
    compiled = openvino_core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    layers = compiled.get_runtime_model().get_ops()
    counts = Counter(layer.get_rt_info()["layerType"].astype(str) for layer in layers)
    assert [counts[kind] for kind in ("ScaledDotProductAttention", "RMS", "RoPE")] == [1, 1, 2]


@pytest.mark.slow
def test_a_row_of_the_lowest_number_is_a_mean_as_onnx_defines_it(target, tmp_path):
    mask = np.float32([[LOWEST] * 3, [0, LOWEST, 0], [0] * 3])
    text = "(float[1,2,3,8] x) => (y) { y = Attention(x, x, x, mask) }"
    path, x = (
        convert(write(tmp_path, parse(text, 23, mask=mask)), tmp_path, target, verify=True),
        floats(1, 2, 3, 8),
    )
    assert_same({"y": run(path, {"x": x})["y"][:, :, 0]}, {"y": x.mean(2)})
