"""Graphs that resemble what onnxruntime fuses, run with its default optimizations."""

import itertools

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import DType
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example
from tests.onnx.onnx_models import floats
from tests.support.runtimes import assert_same, run, save

CUBE, IMAGE = floats(4, 4, 4), floats(2, 4, 4, 4)
MARGIN = [0, 0, 1, 1]


def normalized(first, second, keep, scale, centers=True, power=2):
    def function(x):
        y = x - x.apply(ops.ReduceMean(keep_dims=keep), first) if centers else x
        variance = y.apply(ops.Power(), power).apply(ops.ReduceMean(keep_dims=keep), second)
        y = y / (variance + 0.01).apply(ops.Sqrt()) * floats(*scale)
        return y + floats(*scale, seed=1) if centers else y

    return function


def padded(pool):
    return lambda x: (-abs(x)).apply(ops.Pad(), MARGIN, MARGIN).apply(pool)


def resized(**settings):
    op = ops.Interpolate(axes=(2, 3), by="scales", **settings)
    return lambda x: x.apply(ops.Convolution(), floats(16, 4, 1, 1)).apply(op, [2.0, 3.0])


def product(left, right):
    return left.apply(ops.MatMul(), right)


def gelu(x, root):
    return x * 0.5 * ((x / root).apply(ops.Erf()) + 1)


CASES = {
    **{
        f"normalization {row}": (normalized(*row), CUBE)
        for row in itertools.product(
            ([-1], [1], [1, 2]), ([-1], [1, 2]), (True, False), ((4,), (4, 1), (1,)), (True, False)
        )
    },
    "normalization with a scale of higher rank": (normalized([-1], [-1], True, (1, 1, 1, 4)), CUBE),
    "normalization with a scale for each row": (normalized([-1], [-1], True, (4, 4), False), CUBE),
    "normalization by fourth powers": (normalized([-1], [-1], True, (4,), power=4), CUBE),
    "a sum that broadcasts before LayerNorm": (
        lambda x: (x + x.sum(1, keep_dims=True)).apply(ops.LayerNorm(), floats(4), floats(4)),
        CUBE,
    ),
    "a sum before LayerNorm of two axes": (
        lambda x: (x + abs(x)).apply(ops.LayerNorm(axis=1), floats(4, 4), floats(4, 4)),
        CUBE,
    ),
    "zeros around MaxPool": (padded(ops.MaxPool(kernel=(2, 2))), IMAGE),
    "zeros around AvgPool": (padded(ops.AvgPool(kernel=(2, 2))), IMAGE),
    "zeros around a padded AvgPool": (
        padded(ops.AvgPool(kernel=(3, 3), pads_begin=(1, 1), pads_end=(1, 1))),
        IMAGE,
    ),
    "zeros wider than the window": (padded(ops.AvgPool(kernel=(1, 1))), IMAGE),
    "zeros around a SAME pooling": (
        padded(ops.AvgPool(kernel=(3, 3), auto_pad="same_upper", count_pads=True)),
        IMAGE,
    ),
    "zeros around a SAME convolution": (
        lambda x: x.apply(ops.Pad(), MARGIN, MARGIN).apply(
            ops.Convolution(auto_pad="same_upper", strides=(2, 2)), floats(3, 4, 3, 3)
        ),
        IMAGE,
    ),
    "zeros and a cast before a convolution": (
        lambda x: (
            x.apply(ops.Pad(), MARGIN, MARGIN, 1)
            .to(DType.f32)
            .apply(ops.Convolution(), floats(3, 4, 3, 3))
        ),
        (IMAGE * 9).astype(np.int32),
    ),
    "the reciprocal of integers": (lambda x: 1 / x * (x + 7), np.array([1, 2, -3])),
    "a reciprocal that adds axes": (
        lambda x: Term(x.b, x.b.constant([[1.0]])) / x * abs(x),
        floats(3),
    ),
    "Relu before a negative bound": (
        lambda x: x.apply(ops.Relu()).apply(ops.Clamp(min=-3.0, max=-1.0)),
        CUBE,
    ),
    "Relu before Clamp of integers": (
        lambda x: x.apply(ops.Relu()).apply(ops.Clamp(min=-3, max=5)),
        np.array([-5, 2, 9], np.int32),
    ),
    "a transposed matrix times a vector": (
        lambda x: product(x.transpose(0, 2, 1), x.take(0).take(0)),
        CUBE,
    ),
    "a vector times a transposed matrix": (
        lambda x: product(x.take(0).take(0), x.transpose(0, 2, 1)),
        CUBE,
    ),
    **{
        f"a product after the order {order}": (
            lambda x, order=order: product(x.transpose(*order), abs(x).take(0)),
            IMAGE,
        )
        for order in ((1, 2, 0, 3), (0, 1, 3, 2))
    },
    "a scale that adds axes to a product": (lambda x: product(x, x) * [[[[2.0]]]], CUBE),
    "a scale that adds axes to a factor": (lambda x: product(x * [[[[2.0]]]], x), CUBE),
    "a number over a product": (lambda x: 2 / product(abs(x), abs(x)), CUBE),
    "a scaled product of integers": (lambda x: product(x, x) / 2, np.arange(9).reshape(3, 3)),
    "a bias that enlarges a product": (lambda x: product(x, floats(4, 1)) + floats(4), CUBE[0]),
    "a bias for each row of a product": (lambda x: product(x, floats(4, 4)) + floats(4, 1), CUBE),
    "nearly GELU": (lambda x: gelu(x, 1.42), CUBE),
    "GELU after a bias that broadcasts": (lambda x: (x + floats(1)).apply(ops.Gelu()), CUBE),
    "GELU after a bias that enlarges": (
        lambda x: (x.sum(2, keep_dims=True) + floats(4)).apply(ops.Gelu()),
        CUBE,
    ),
    "a sigmoid's factor that adds axes": (
        lambda x: x * (x * [[[[1.7]]]]).apply(ops.Sigmoid()),
        CUBE,
    ),
    "some rows gathered": (lambda x: [x.take(0, 1), x.take(-1, 1), x.take([1], 1)], CUBE[:, :3]),
    "a row gathered twice": (lambda x: [x.take(0), x.take(-2)], CUBE[:2]),
    "a range gathered from the end": (
        lambda x: x.take((x.size(0) - 2).count_up() - 1),
        CUBE,
    ),
    "a range that runs past zero": (
        lambda x: x.take((-x.size(0) + 2).apply(ops.Range(), 2, 1)),
        CUBE,
    ),
    "a Slice that takes every second row": (
        lambda x: -x.apply(ops.Slice(), [0], [2**63 - 1], [2], [0]),
        CUBE,
    ),
    "a convolution plus what broadcasts": (
        lambda x: (
            x.apply(ops.Convolution(), floats(4, 4, 1, 1), floats(4)) + x.sum(3, True)
        ).apply(ops.Relu()),
        IMAGE,
    ),
    "an arithmetic Resize between Transposes": (
        lambda x: (
            x.transpose(0, 3, 1, 2)
            .apply(ops.Interpolate(axes=(2, 3), by="scales", mode="linear"), [2.0, 1.5])
            .transpose(0, 2, 3, 1)
        ),
        IMAGE,
    ),
    **{
        f"a {mode} Resize after a convolution, {coordinates}, {rounding}": (
            resized(mode=mode, coordinates=coordinates, rounding=rounding),
            IMAGE,
        )
        for mode in ("nearest", "linear")
        for coordinates in ("asymmetric", "align_corners", "half_pixel")
        for rounding in ("floor", "ceil")
    },
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_it_keeps_its_meaning(name, dynamic, tmp_path):
    function, x = CASES[name]
    graph = Example(function, x, dynamic=dynamic).graph()
    expected = dict(zip(graph.output_types, graphport.evaluate(graph, [x]), strict=True))
    assert_same(run(save(graph, tmp_path, "onnx"), {"x0": x}), expected)
