"""Random convolutions of few channels and narrow images, for which there are special kernels."""

import random

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph, testing
from graphport_ops.terms import Term
from tests.support.runtimes import assert_same, run, save

ZERO_POINTS = [None, None, np.uint8(110), np.uint8(0), np.int8(0), np.int8(-9)]
SLOW = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8)]


def add_layer(b, name, source):
    """A convolution of an input of its own. Gives the shape to feed it with."""
    pick, rank = source.choice, source.choice([1, 2, 2, 2, 3])
    kernel = [pick([1, 2, 3, 3, 4]) for _ in range(rank)]
    geometry = {
        "strides": [pick([1, 1, 1, 2]) for _ in kernel[1:]] + [pick([1, 2, 3])],
        "dilations": [pick([1, 1, 1, 2]) for _ in kernel],
        "pads_begin": [pick([0, source.randrange(size)]) for size in kernel],
        "pads_end": [pick([0, source.randrange(size)]) for size in kernel],
    }
    groups, inputs, outputs = pick([1, 1, 2]), pick([1, 1, 1, 3]), pick([1, 4, 16])
    op, sizes = ops.Convolution(groups=groups, **geometry), []
    for axis, window in enumerate(op.windows(kernel)):
        room = pick([0, 0, 1, 2] if axis == rank - 1 else [0, 1, 5])
        sizes.append(max(window.extent + room - window.begin - window.end, 1))
    weight_shape = groups * outputs, inputs, *kernel
    if source.random() < 0.2:
        op = ops.ConvolutionTranspose(groups=groups, strides=geometry["strides"])
        weight_shape = groups * inputs, outputs, *kernel
    leading = pick([1, 2]), groups * inputs
    x = Term(b, b.parameter(name, DType.f32, [*leading, *pick([sizes, sizes, [None] * rank])]))
    steps = np.random.default_rng(source.randrange(99)).integers(-60, 60, weight_shape, np.int8)
    weights = np.float32(steps / 64)
    if (zero := pick(ZERO_POINTS)) is not None:
        grid = np.float32(0.125), zero
        x = x.apply(ops.Quantize(), *grid).apply(ops.Dequantize(), *grid)
        weights = b.add(ops.Dequantize(), steps, np.float32(1 / 64))
    b.result(f"{name}/y", x.apply(op, weights).port)
    return *leading, *sizes


@pytest.mark.parametrize("seed", [0, *SLOW])
def test_random_convolutions(seed, tmp_path):
    b, source, numbers = Builder(Graph("layers")), random.Random(seed), np.random.default_rng(seed)
    shapes = {f"x{index}": add_layer(b, f"x{index}", source) for index in range(40)}
    feeds = {name: np.float32(numbers.integers(-99, 99, s) / 8) for name, s in shapes.items()}
    results = graphport.evaluate(b.graph, list(feeds.values()))
    expected = dict(zip(b.graph.output_types, results, strict=True))
    assert_same(run(save(b.graph, tmp_path, "ir11"), feeds), expected)


@pytest.mark.parametrize(
    ("shape", "op", "weights"),
    [
        ("[?,1,8,9]", ops.Convolution(strides=(1, 2)), (4, 1, 3, 3)),
        ("[1,1,?,?]", ops.Convolution(strides=(2, 2)), (4, 1, 3, 3)),
        ("[1,3,?,?]", ops.Convolution(strides=(1, 2)), (4, 3, 1, 1)),
        ("[1,4,?,?]", ops.Convolution(strides=(1, 2), groups=4), (4, 1, 3, 3)),
    ],
)
def test_other_convolutions_keep_their_axes(shape, op, weights, tmp_path):
    graph = testing.build(lambda b, x: b.add(op, x, np.ones(weights, np.float32)), f"x{shape}")
    assert "Transpose" not in graphport.save(graph, tmp_path / "model.xml").after.operators
