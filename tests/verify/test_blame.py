import shlex

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from support import faults
from support.commands import assert_clean_failure, graphport_command
from support.faults import (
    NETWORKS,
    applying,
    wrong_extractor,
    wrong_fusion,
    wrong_lowering,
    wrong_pass,
    wrong_writer,
)
from support.onnx_models import floats, parse, write
from support.plugins import offering
from support.runtimes import convert, run

slow = pytest.mark.slow


def blamed(source, *plugins, target="onnx", **options):
    with pytest.raises(graphport.MismatchError) as caught:
        convert(source, source.parent, target, verify=True, blame=True, plugins=plugins, **options)
    return caught.value.report.findings["verify"].blame


def summary(blame):
    return blame.node, *(f"{step.kind} {step.name}" for step in blame.steps)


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
    "wrong axis": ("caffe", "ir11", lambda: wrong_lowering(ops.Softmax, FIRST_AXIS), "probs", "lowering planted"),
    "other function": ("tf", "ir11", lambda: wrong_extractor("Tanh", applying(ops.Erf())), "squash", "extractor Tanh"),
    "before the layout": ("tf", "onnx", lambda: wrong_pass(ops.LeakyRelu, PLAIN_RELU, phase="front"), "leaky", "pass planted"),
    "lowered wrongly": ("tf", "ir11", lambda: wrong_lowering(ops.Softmax, FIRST_AXIS), "probs", "lowering planted"),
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
