"""The replacement `power-to-eltwises`."""

from itertools import compress, product

import numpy as np
import pytest

import graphport
from graphport import Constant, Parameter, Result
from tests.caffe.caffe_models import assert_computes, floats, single_layer, write

FEEDS = {"x": floats(2, 3)}
STEPS = pytest.mark.parametrize(("scale", "shift", "power"), list(product((1, -3), (0, 2), (1, 3))))
NEXT = 'layer { name: "next" type: "TanH" bottom: "y" top: "z" }'


def power_layer(scale, shift, power):
    fields = f"power_param {{ scale: {scale} shift: {shift} power: {power} }}"
    return single_layer("Power", fields, FEEDS)


def operators(graph):
    edges = Constant | Parameter | Result
    return [node.op.type_name for node in graph.nodes() if not isinstance(node.op, edges)]


@STEPS
def test_only_the_steps_that_do_something_are_left(tmp_path, scale, shift, power):
    graph = graphport.load(write(tmp_path, power_layer(scale, shift, power) + NEXT))
    steps = compress(("Multiply", "Add", "Power"), (scale != 1, shift != 0, power != 1))
    assert operators(graph) == [*steps, "Tanh"]
    assert "y" in graph.outputs[0].sources[0].node.sources[0].names


@STEPS
def test_the_output_keeps_its_name_and_values(tmp_path, target, scale, shift, power):
    path = write(tmp_path, power_layer(scale, shift, power))
    assert_computes(path, target, FEEDS, {"y": (scale * FEEDS["x"] + shift) ** power})


def test_a_power_that_does_nothing_can_lie_between_two_outputs(tmp_path, target):
    text = single_layer("TanH", "", FEEDS) + 'layer { type: "Power" bottom: "y" top: "z" }'
    expected = dict.fromkeys("yz", np.tanh(FEEDS["x"]))
    assert_computes(write(tmp_path, text), target, FEEDS, expected, outputs=["y", "z"])


def test_it_is_the_pass_that_replaces_the_layer(tmp_path):
    graph = graphport.load(write(tmp_path, power_layer(2, 1, 3)), disable=["power-to-eltwises"])
    assert operators(graph) == ["CaffePower"]
