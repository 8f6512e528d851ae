"""Verifying with --compress."""

import re

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from tests.caffe import caffe_models
from tests.onnx.onnx_models import floats, write
from tests.support.commands import graphport_command
from tests.support.runtimes import SUFFIXES, run, run_onnx
from tests.transforms.weighted_models import TOKENS, language_model
from tests.verify.faults import blamed, onnx_source, summary, wrong_pass

DIRECTLY = "with the same rounded weights"
IN_TWO_STEPS = "cannot be given the rounded weights"


def verified(source, target="ir11", compress="int4", **options):
    output = source.with_name(f"m{SUFFIXES[target]}")
    report = graphport.convert(source, output, compress=compress, verify=True, **options)
    verdict = report.findings["verify"]
    assert verdict.headline == "Verified"
    return "\n".join(verdict.lines())


def cost_in(text):
    return float(re.search(r"The rounding costs.*\n  \S+ +([\d.]+)%", text)[1]) / 100


@pytest.mark.parametrize("target", ["ir11", pytest.param("onnx", marks=pytest.mark.slow)])
def test_the_source_gets_the_same_weights_and_the_cost_is_apart(tmp_path, target):
    source = write(tmp_path, language_model())
    np.savez(tmp_path / "given.npz", **TOKENS)
    text = verified(source, target, verify_inputs=tmp_path / "given.npz")
    assert DIRECTLY in text
    assert "f32 tolerance 2e-04" in text
    exact = run_onnx(source, TOKENS)["y"]
    error = run(source.with_name(f"m{SUFFIXES[target]}"), TOKENS)["y"] - exact
    assert cost_in(text) == pytest.approx(np.linalg.norm(error) / np.linalg.norm(exact), rel=0.05)


@pytest.mark.slow
def test_a_fault_smaller_than_the_rounding_is_found_and_blamed(tmp_path):
    fault = wrong_pass(ops.Tanh, lambda b, x: b.add(ops.Multiply(), b.add(ops.Tanh(), x), 1.01))
    blame = blamed(write(tmp_path, language_model()), fault, compress="int4")
    assert summary(blame) == ("active", "pass planted")


# The sums of squares are folded before the table is rounded, and the source would not agree.
CODEBOOK = """(float[N,32] x) => (float[N,64] y) {
    squares = ReduceSumSquare<axes=[0]>(w)
    p = MatMul(x, w)
    y = Sub(p, squares)
}"""
BRANCHES = """(float[N,32] x, bool flag) => (float[N,64] y) { y = If(flag) <
    then_branch = a () => (a) { a = MatMul(x, w) },
    else_branch = e () => (e) { n = Abs(x) e = MatMul(n, w) }> }"""


@pytest.mark.slow
@pytest.mark.parametrize(("text", "way"), [(CODEBOOK, IN_TWO_STEPS), (BRANCHES, DIRECTLY)])
def test_weights_with_other_uses(text, way, tmp_path):
    assert way in verified(onnx_source(tmp_path, text, w=floats(32, 64)))


def caffe_source(folder):
    text = """input: "data" input_shape { dim: [2, 64] }
    layer { name: "fc" type: "InnerProduct" bottom: "data" top: "y"
            inner_product_param { num_output: 32 } }"""
    return caffe_models.write(folder, text, {"fc": [floats(32, 64), floats(32)]})


@pytest.mark.slow
def test_weights_that_are_no_tensors_of_the_source(tmp_path):
    text = verified(caffe_source(tmp_path))
    assert IN_TWO_STEPS in text
    assert re.search(r"against NumPy:\n  y  matches", text)
    assert 0.03 < cost_in(text) < 0.2


@pytest.mark.slow
def test_the_second_step_finds_a_wrong_decompression(tmp_path):
    def shifted(b, *inputs):
        return b.add(ops.Add(), ops.Decompress().decompose(b, *inputs), 0.01)

    fault = wrong_pass(ops.Decompress, shifted, phase="back", run_before=["decompose"])
    with pytest.raises(graphport.MismatchError) as caught:
        verified(caffe_source(tmp_path), plugins=[fault])
    assert "against NumPy:\n  y  differs" in "\n".join(caught.value.details)


@pytest.mark.slow
def test_tensorflow_gets_the_same_weights(tmp_path):
    from tests.tf.tf_graphs import tf

    root = tf.Module()
    root.table, root.kernel = tf.Variable(floats(50, 32)), tf.Variable(floats(32, 64))
    root.serve = tf.function(
        lambda ids: {"y": tf.gather(root.table, ids) @ root.kernel},
        input_signature=[tf.TensorSpec([None], tf.int32)],
    )
    tf.saved_model.save(root, str(tmp_path / "saved"), root.serve)
    assert DIRECTLY in verified(tmp_path / "saved")


@pytest.mark.slow
def test_the_command_needs_the_same_flags(tmp_path):
    source = write(tmp_path, language_model())
    graphport.convert(source, tmp_path / "m.xml", compress="int4", group_size=32)
    without = graphport_command("verify", source, tmp_path / "m.xml")
    assert without.returncode == 3
    assert "--compress" in without.stdout
    flags = ["--compress", "int4", "--group-size", "32"]
    assert graphport_command("verify", source, tmp_path / "m.xml", *flags).returncode == 0
