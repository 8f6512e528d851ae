"""Scalars and empty tensors, which only a resizable graph leaves to the runtime."""

from importlib.metadata import version

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph
from graphport_ops.terms import Term
from tests.support.runtimes import assert_same, openvino_core, run_ir, save

NOT_2024 = pytest.mark.skipif(version("openvino") < "2025", reason="it crashes OpenVINO 2024.6")


def broadcast_to_no_axes(x):
    y = -x.sum(0)
    return [y, y.apply(ops.Broadcast(), y.shape())]


def joined_empty_parts(x):
    none = x.split([0, 1], 0)[0]
    return [-(none * 6).apply(ops.Concat(axis=0), none).unsqueeze([1])]


def moved_past_a_size_that_becomes_1(x):
    y = x.apply(ops.Slice(), [1], [0], [1], [1]).transpose(1, 2, 0)
    return [y.apply(ops.Broadcast(), y.shape()).unsqueeze([0])]


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (broadcast_to_no_axes, [(1,), (2,)]),
        (joined_empty_parts, [(1,)]),
        pytest.param(moved_past_a_size_that_becomes_1, [(3, 1, 6), (1, 1, 8)], marks=NOT_2024),
    ],
)
def test_a_reshaped_model_matches(function, shapes, tmp_path):
    b = Builder(Graph("model", resizable=True))
    for index, y in enumerate(function(Term(b, b.parameter("x", DType.f32, shapes[0])))):
        b.result(f"y{index}", y.port)
    model = openvino_core().read_model(save(b.graph, tmp_path, "ir11"))
    for shape in shapes:
        x = np.ones(shape, np.float32)
        model.reshape({"x": list(shape)})
        expected = dict(zip(b.graph.output_types, graphport.evaluate(b.graph, [x]), strict=True))
        assert_same(run_ir(model, {"x": x}), expected)
