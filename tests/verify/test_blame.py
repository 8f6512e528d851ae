import dataclasses

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from tests.onnx.onnx_models import floats
from tests.support.commands import graphport_command
from tests.support.plugins import offering
from tests.support.runtimes import convert, run
from tests.verify import faults
from tests.verify.faults import (
    NETWORKS,
    applying,
    blamed,
    onnx_source,
    summary,
    wrong_extractor,
    wrong_fusion,
    wrong_lowering,
    wrong_pass,
    wrong_writer,
)

slow = pytest.mark.slow


def swapped(op):
    return lambda b, left, right: b.add(op, right, left)


def nearly_tanh(b, x):
    return b.add(
        ops.Multiply(), b.add(ops.Sinh(), x), b.add(ops.Divide(), 1.004, b.add(ops.Cosh(), x))
    )


def reshaped_not_transposed(b, x):
    return b.add(ops.Reshape(), x, x.dims[::-1])


def without_bias(b, x, weights, bias):
    return b.add(x.consumers[-1].node.op, x, weights)


DEFAULT_SLOPE = applying(ops.LeakyRelu(slope=0.01))
PLAIN_RELU = applying(ops.Relu())
FIRST_AXIS = applying(ops.Softmax(axis=0))

# ruff: noqa: E501
# fmt: off
FAULTS = {
    "ignored attribute": ("onnx", "onnx", lambda: wrong_extractor("LeakyRelu", DEFAULT_SLOPE), "leaky", "extractor LeakyRelu"),
    "wrong constant": ("onnx", "ir11", lambda: wrong_extractor("Transpose", reshaped_not_transposed), "turn", "extractor Transpose"),
    "swapped operands": ("onnx", "ir11", lambda: wrong_pass(ops.Subtract, swapped(ops.Subtract())), "join", "pass planted"),
    "dropped node": ("onnx", "onnx", lambda: wrong_pass(ops.Tanh, lambda b, x: x, phase="front"), "squash", "pass planted"),
    "slightly off": ("onnx", "ir11", lambda: wrong_lowering(ops.Tanh, nearly_tanh), "squash", "lowering planted"),
    "misspelled layer": ("onnx", "ir11", lambda: wrong_writer("ir11", ops.Sigmoid, ops.Tanh()), "gate", "writer ir11"),
    "in-place layer": ("caffe", "ir11", lambda: wrong_extractor("ReLU", PLAIN_RELU), "leaky", "extractor ReLU"),
    "false fusion": ("caffe", "onnx", wrong_fusion, "gate", "pass planted"),
    "lost bias": ("caffe", "onnx", lambda: wrong_pass(ops.Convolution, without_bias), "conv", "pass planted"),
    "wrong axis": ("caffe", "ir11", lambda: wrong_pass(ops.Softmax, FIRST_AXIS, phase="back"), "probs", "lowering planted"),
    "other function": ("tf", "ir11", lambda: wrong_extractor("Tanh", applying(ops.Erf())), "squash", "extractor Tanh"),
    "before the layout": ("tf", "onnx", lambda: wrong_pass(ops.LeakyRelu, PLAIN_RELU, phase="front"), "leaky", "pass planted"),
    "lowered wrongly": ("tf", "ir11", lambda: wrong_pass(ops.Softmax, FIRST_AXIS, phase="back"), "probs", "lowering planted"),
}
# fmt: on
QUICK = ("ignored attribute", "false fusion", "slightly off")


@pytest.mark.parametrize(
    "fault", [pytest.param(f, marks=() if f in QUICK else slow) for f in FAULTS]
)
def test_a_planted_fault_is_traced_to_its_node_and_step(fault, tmp_path):
    frontend, target, plugin, node, step = FAULTS[fault]
    blame = blamed(NETWORKS[frontend](tmp_path), plugin(), target=target)
    assert summary(blame) == (node, step)
    assert blame.steps[0].plugin == "faulty"
    assert blame.remedy.startswith("--disable planted (tried") == step.endswith("planted")


PLUGIN = """
import graphport
import graphport_ops as ops
from graphport import patterns

PAIR = patterns.op(ops.Sigmoid, patterns.op(ops.Tanh, patterns.value("x")))

@graphport.replacement("bad-fusion", PAIR)
def fuse(b, match):
    return b.add(ops.Sigmoid(), match["x"])

@graphport.hookimpl
def graphport_passes():
    return [fuse]
"""


@pytest.mark.slow
def test_verify_prints_a_flag_that_helps_and_saves_a_piece_that_fails(tmp_path):
    source, plugin = faults.onnx_network(tmp_path), tmp_path / "fusing.py"
    plugin.write_text(PLUGIN)
    converted = convert(source, tmp_path, "onnx", plugins=[plugin])
    piece = tmp_path / "piece"
    done = graphport_command("verify", source, converted, "--plugin", plugin, "--save-piece", piece)
    assert done.returncode == 3
    assert "Blame: node 'gate' (Sigmoid) is the first" in done.stdout
    assert "the pass 'bad-fusion' (plugin fusing.py)" in done.stdout
    assert "--disable bad-fusion (tried: verification then passes)" in done.stdout
    # One node alone converts correctly, so the piece needs the two that are fused.
    assert "of 2 source node(s)" in done.stdout
    assert "cut with --input 'l[1,4,8,8]' --output s" in done.stdout
    feeds, expected = dict(np.load(piece / "inputs.npz")), np.load(piece / "expected.npz")["s"]
    np.testing.assert_allclose(expected, 1 / (1 + np.exp(-np.tanh(feeds["l"]))), atol=1e-6)
    assert np.abs(run(piece / "piece.onnx", feeds)["s"] - expected).max() > 0.1


@slow
def test_a_file_made_otherwise_has_a_node_but_no_step(tmp_path):
    source = faults.onnx_network(tmp_path)
    converted = convert(source, tmp_path, "ir11", plugins=[wrong_fusion()])
    done = graphport_command("verify", source, converted, "--blame")
    assert "Blame: node 'gate' (Sigmoid)" in done.stdout
    assert "again gives a model that passes" in done.stdout
    assert "  step " not in done.stdout


@slow
def test_fp16_is_blamed_where_rounded_weights_cancel(tmp_path):
    text = """(float[4,8] x) => (float[4,8] y) {
        [first] a = MatMul(x, v) [second] b = MatMul(x, w) [gap] d = Sub(a, b) [end] y = Neg(d)
    }"""
    v = floats(8, 8) * 100
    blame = blamed(onnx_source(tmp_path, text, v=v, w=v + floats(8, 8, seed=1) / 50), fp16=True)
    assert summary(blame) == ("gap", "fp16 weight-compression")
    assert blame.remedy.startswith("leave out --fp16 (tried")


@slow
def test_fp16_is_not_blamed_for_another_fault(tmp_path):
    blame = blamed(faults.onnx_network(tmp_path), wrong_pass(ops.Tanh, PLAIN_RELU), fp16=True)
    assert summary(blame) == ("squash", "pass planted")


@slow
@pytest.mark.parametrize("step", ["extractor ReLU", "pass planted"])
def test_options_that_change_the_interface_do_not_mislead(step, tmp_path):
    is_pass = step.startswith("pass")
    fault = (
        wrong_pass(ops.LeakyRelu, PLAIN_RELU) if is_pass else wrong_extractor("ReLU", PLAIN_RELU)
    )
    options = {"batch": 3, "mean": "1,2,3", "reverse_channels": True, "layout": "nchw->nhwc"}
    assert summary(blamed(faults.caffe_network(tmp_path), fault, **options)) == ("leaky", step)


@slow
def test_a_harmless_change_of_an_inner_tensor_is_not_blamed(tmp_path):
    @graphport.graph_pass("moves-a-factor", run_before=["planted"], phase="front")
    def move(graph, context):
        (leaky,) = graph.nodes(ops.LeakyRelu)
        leaky.sources[0].insert(ops.Multiply(), 2)
        leaky.out_port().insert(ops.Multiply(), 0.5)

    fault = wrong_pass(ops.Sigmoid, PLAIN_RELU, phase="front")
    blame = blamed(faults.onnx_network(tmp_path), offering(passes=[move]), fault)
    assert summary(blame) == ("gate", "pass planted")


@slow
def test_a_lowering_is_found_though_numpy_cannot_run_its_layer(tmp_path):
    from graphport_openvino.ir.native import Native

    def absolute(b, x):
        return b.add(Native(layer_type="Abs", version=1, data=(), types=[x.type]), x)

    blame = blamed(faults.onnx_network(tmp_path), wrong_lowering(ops.Tanh, absolute), target="ir11")
    assert summary(blame) == ("squash", "lowering planted")


@slow
@pytest.mark.parametrize(
    "middle",
    [
        "q = QuantizeLinear(l, step) m = DequantizeLinear(q, step)",
        "r = RandomNormalLike(l) m = Add(l, r)",
    ],
)
def test_rounding_and_noise_before_a_fault_do_not_mislead(middle, tmp_path):
    text = f"""(float[4,32] x) => (float[4,32] y) {{
        l = Sigmoid(x) {middle} [squash] t = Tanh(m) y = Neg(t)
    }}"""
    source = onnx_source(tmp_path, text, step=np.float32(0.01))
    blame = blamed(source, wrong_pass(ops.Tanh, nearly_tanh), target="ir11")
    assert summary(blame) == ("squash", "pass planted")


@slow
def test_an_error_that_a_small_channel_magnifies_is_not_laid_to_the_runtime(tmp_path):
    text = "(float[1,4] x) => (float[1,4] y) { s = Sin(x) m = Mul(s, k) [squash] y = Tanh(m) }"
    source = onnx_source(tmp_path, text, k=np.float32([1, 1, 1, 1e-3]))
    offset = wrong_pass(ops.Tanh, lambda b, x: b.add(ops.Add(), b.add(ops.Tanh(), x), 0.01))
    assert summary(blamed(source, offset)) == ("squash", "pass planted")


@slow
def test_a_model_that_its_runtime_cannot_run(tmp_path):
    fixed_batch = wrong_pass(ops.Tanh, applying(ops.Reshape(), [1, 4, 8, 8]))
    assert summary(blamed(faults.onnx_network(tmp_path), fixed_batch)) == ("squash", "pass planted")


@slow
def test_a_file_that_its_runtime_cannot_load(tmp_path):
    writer = graphport.Context().plugins.writers["ir11"]
    broken = dataclasses.replace(
        writer, write=lambda graph, path, context: path.write_text("<net"), overrides=True
    )
    blame = blamed(faults.onnx_network(tmp_path), offering(writers=[broken]), target="ir11")
    assert summary(blame) == ("", "writer ir11")


def test_wrong_usage_is_refused_before_any_work(tmp_path):
    source = faults.onnx_network(tmp_path)
    with pytest.raises(graphport.UsageError, match="--blame only applies to verification"):
        convert(source, tmp_path, "onnx", blame=True)
    with pytest.raises(graphport.UsageError, match="would overwrite"):
        convert(source, tmp_path, "onnx", verify=True, save_piece=tmp_path)
    assert list(tmp_path.iterdir()) == [source]
