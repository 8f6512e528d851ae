"""Choosing the opset: the option, the default, refusals, and the emitters of other plugins."""

import numpy as np
import onnx
import pytest

import graphport
import graphport_ops as ops
from graphport import testing
from graphport_onnx.emitter import CustomOp
from graphport_onnx.opsets import OPSETS
from tests.onnx.onnx_models import assert_converts, assert_valid, floats, parse, write
from tests.support.runtimes import assert_same, convert, run, run_onnx, save

X = floats(2, 3, 4)
LAYERS = """(float[N,3,4] x) => (float[N,4] y) {
    normalized = LayerNormalization(x, scale)
    smooth = Gelu(normalized)
    shares = Softmax<axis=1>(smooth)
    y = ReduceMax<keepdims=0>(shares, axes)
}"""


def layers(opset=20):
    return parse(LAYERS, opset, scale=floats(4), axes=[1])


def op_types(path):
    return [node.op_type for node in onnx.load(path).graph.node]


@pytest.mark.parametrize("opset", OPSETS)
def test_each_opset_is_valid_and_keeps_the_operators_that_it_has(opset, tmp_path):
    path = assert_converts(layers(), {"x": X}, tmp_path, "onnx", opset=opset)
    assert_valid(path, opset)
    assert ("LayerNormalization" in op_types(path)) == (opset >= 17)
    assert ("Gelu" in op_types(path)) == (opset >= 20)


@pytest.mark.parametrize("given", [10, 24, 0, "new", 13.5, True])
def test_other_opsets_are_usage_errors(given, tmp_path):
    with pytest.raises(graphport.UsageError, match=r"--opset cannot take(.|\n)*11 to 23"):
        convert(write(tmp_path, layers()), tmp_path, "onnx", opset=given)


def test_the_option_is_for_onnx_only(tmp_path):
    source = write(tmp_path, layers())
    with pytest.raises(graphport.UsageError, match="--opset only applies to onnx"):
        convert(source, tmp_path, "ir11", opset=13)
    with pytest.raises(graphport.UsageError, match="--opset only applies to onnx"):
        save(graphport.load(source), tmp_path, "ir11", opset=13)


@pytest.mark.parametrize("opset", [11, 13, 18])
def test_a_range_of_sizes_is_enforced(opset, tmp_path):
    options = {"opset": opset, "inputs": "x[2..3,3,4]"}
    path = assert_converts(layers(), {"x": X}, tmp_path, "onnx", **options)
    assert_valid(path, opset)
    with pytest.raises(Exception, match=r"the shape of x must be within \[2..3,3,4\]"):
        run(path, {"x": X[:1]})


def test_an_old_file_keeps_the_properties_of_its_graph(tmp_path):
    model = layers()
    model.graph.metadata_props.add(key="author", value="A")
    model.graph.input[0].metadata_props.add(key="unit", value="m")
    old = convert(write(tmp_path, model), tmp_path, "onnx", opset=13)
    assert not onnx.load(old).graph.metadata_props
    again = onnx.load(save(graphport.load(old), tmp_path, "onnx")).graph
    assert again.metadata_props == model.graph.metadata_props
    assert again.input[0].metadata_props == model.graph.input[0].metadata_props


@pytest.mark.parametrize(
    ("text", "opset", "reason", "lowest"),
    [
        ("(bfloat16[2] x) => (float[2] y) { y = Cast<to=1>(x) }", 11, "a tensor of bf16", 13),
        ("(int4[2] x) => (float[2] y) { y = Cast<to=1>(x) }", 13, "a tensor of i4", 21),
        ("(float[] x) => (float[] y) { y = Softmax<axis=1>(x) }", 11, "Softmax along", 13),
        ("(float[] x) => (float[] y) { y = LogSoftmax<axis=1>(x) }", 12, "LogSoftmax along", 13),
        (
            "(float[2,3] x, int64[N] axes) => (float[] y) { y = Unsqueeze(x, axes) }",
            12,
            "Unsqueeze with the input 'axes'",
            13,
        ),
    ],
)
def test_a_refusal_names_the_lowest_opset(text, opset, reason, lowest, tmp_path):
    source = write(tmp_path, parse(text, 21))
    with pytest.raises(graphport.UnsupportedError) as caught:
        convert(source, tmp_path, "onnx", opset=opset)
    assert reason in str(caught.value)
    assert f"Give --opset {lowest}," in caught.value.remedy
    convert(source, tmp_path, "onnx", opset=lowest)


class Scaled(ops.Elementwise):
    """Each row over its root mean square."""

    def decompose(self, b, x):
        mean = b.add(ops.ReduceMean(keep_dims=True), b.add(ops.Multiply(), x, x), [-1])
        return b.add(ops.Divide(), x, b.add(ops.Sqrt(), mean))


def scaled(x):
    return x / np.sqrt(np.mean(x * x, -1, keepdims=True))


class Plugin:
    def __init__(self, emit=None):
        self.emit = graphport.emitter(Scaled)(lambda e, op, x: emit(e, x))

    @graphport.hookimpl
    def graphport_emitters(self, target):
        return graphport.emitters_in(self.emit) if target == "onnx" else []

    @graphport.hookimpl
    def graphport_extractors(self, frontend):
        extract = graphport.extractor("custom.Scaled")(lambda b, x: b.add(Scaled(), x))
        return graphport.extractors_in(extract) if frontend == "onnx" else []


def newest(e, x):
    return e.node("RMSNormalization", x, np.ones(4, np.float32), epsilon=0.0)


def spelled_out(e, x):
    return e.node("Div", x, e.node("Sqrt", e.node("ReduceMean", e.node("Mul", x, x), [-1])))


def with_mish(e, x):
    e.node("Mish", x)
    return spelled_out(e, x)


def calling(function):
    return lambda e, x: e.node(CustomOp("custom", "Scaled", function=function), x)


@pytest.mark.parametrize(
    ("emit", "first"),
    [(newest, 23), (spelled_out, 11), (calling(spelled_out), 15), (calling(with_mish), 18)],
    ids=["operator", "input", "function", "operator in a function"],
)
def test_an_emitter_need_not_know_the_opsets(emit, first, tmp_path):
    graph = testing.build(lambda b, x: b.add(Scaled(), x), "x[2,3,4]")
    for opset in {max(first - 1, 11), first}:
        report = graphport.save(graph, tmp_path / "a.onnx", opset=opset, plugins=[Plugin(emit)])
        assert ("Scaled" in report.after.operators) == (opset >= first)
        assert_valid(report.files[0], opset)
        np.testing.assert_allclose(*run(report.files[0], {"x": X}).values(), scaled(X), 1e-5)


@pytest.mark.parametrize(
    ("own", "given", "written"), [(23, None, 23), (25, None, 23), (22, None, 21), (23, 21, 21)]
)
def test_the_default_follows_a_source_that_has_a_newer_operator(own, given, written, tmp_path):
    text = """(float[2,3,4] x, bool c) => (float[2,3,4] y) {
        y = If<then_branch=a () => (float[2,3,4] p) { p = custom.Scaled(x) },
               else_branch=b () => (float[2,3,4] q) { q = Abs(x) }>(c)
    }"""
    source, plugins = write(tmp_path, parse(text, own)), [Plugin(newest)]
    loaded = graphport.load(source, plugins=plugins)
    for path in (
        convert(source, tmp_path, "onnx", opset=given, plugins=plugins),
        save(loaded, tmp_path, "onnx", opset=given, plugins=plugins),
    ):
        assert_valid(path, written)
        assert not onnx.load(path).metadata_props
        assert_same(run_onnx(path, {"x": X, "c": np.array(True)}), {"y": scaled(X)})


def test_the_default_stays_where_nothing_is_gained(tmp_path):
    assert_valid(convert(write(tmp_path, layers(23)), tmp_path, "onnx"), 21)
    text = """(float[2] x) => (float[2] y) {
        a = Cast<to=16>(x)
        b = Sin(a)
        y = Cast<to=1>(b)
    }"""
    assert_valid(convert(write(tmp_path, parse(text, 23)), tmp_path, "onnx"), 21)
