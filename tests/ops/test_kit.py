"""The kit for frontends, against NumPy and the definitions of SAME padding."""

import math

import numpy as np
import pytest

import graphport_ops as ops
from graphport import Builder, DType, Graph, ShapeError, UnsupportedError, evaluate
from graphport_ops import build, checks, formulas
from graphport_ops.branches import branch
from graphport_ops.layouts import NHWC, Layout
from graphport_ops.terms import Term
from graphport_ops.windows import convolve_to_size, same_padding


def run(function, *arrays):
    """The value of a function of Terms, built for inputs whose sizes are all dynamic."""
    b = Builder(Graph())
    inputs = [
        b.parameter(f"x{i}", DType.of(a.dtype), [None] * a.ndim) for i, a in enumerate(arrays)
    ]
    y = function(*(Term(b, port) for port in inputs))
    b.result("y", y.port if isinstance(y, Term) else y)
    return evaluate(b.graph, list(arrays))[0]


@pytest.mark.parametrize("flag", [True, False])
def test_a_branch_runs_the_function_that_its_condition_picks(flag):
    def function(condition, x):
        return branch(
            x.b,
            condition.port,
            [x.port],
            lambda b, x: [b.add(ops.Negative(), x)],
            lambda b, x: [build.slice_axis(b, x, 0, 1)],
        )[0]

    x = np.arange(3.0)
    np.testing.assert_array_equal(run(function, np.array(flag), x), -x if flag else x[1:])


@pytest.mark.parametrize("name", ["expm1", "log1p"])
@pytest.mark.parametrize(("dtype", "rtol"), [("f2", 1e-3), ("f4", 1e-6), ("f8", 1e-14)])
def test_exponentials_keep_their_digits_near_zero(name, dtype, rtol):
    sizes = np.geomspace(1e-4, 0.9, 200)
    x = np.concatenate([sizes, -sizes, [0, 5]]).astype(dtype)
    y = run(getattr(formulas, name), x)
    assert y.dtype == x.dtype
    np.testing.assert_allclose(y, getattr(np, name)(x.astype("f8")), rtol=rtol)


def test_halves_round_away_from_zero():
    y = run(formulas.round_half_away, np.array([-2.5, -0.4, 0.5, 1.5, 2.5]))
    assert y.tolist() == [-3, 0, 1, 2, 3]


@pytest.mark.parametrize("auto_pad", ["explicit", "same_upper", "same_lower"])
@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("size", [5, 6, 7])
def test_windows_start_where_the_padding_says(auto_pad, stride, size):
    window = ops.Window(kernel=2, stride=stride, dilation=3, begin=2, end=1)
    begin, count = 2, (size + 3 - 4) // stride + 1
    if auto_pad != "explicit":
        count = math.ceil(size / stride)
        half = max((count - 1) * stride + 4 - size, 0) / 2
        begin = math.floor(half) if auto_pad == "same_upper" else math.ceil(half)
    taps = run(lambda x: window.starts(x.size(0), auto_pad) + window.taps, np.zeros(size))
    assert taps.tolist() == [[i * stride - begin, i * stride - begin + 3] for i in range(count)]


def test_same_padding_is_explicit_unless_it_depends_on_the_size():
    assert same_padding([4, 1], [1, 2], [1, 1]) == {"pads_begin": [1, 0], "pads_end": [2, 0]}
    assert same_padding([3, 3], [1, 2], [1, 1]) == {"auto_pad": "same_upper"}


@pytest.mark.parametrize(("size", "start"), [(5, 1), (6, 0)])
def test_a_transposed_convolution_is_cropped_evenly_to_its_size(size, start):
    def function(x, size):
        weights, op = x.b.constant(np.ones((1, 1, 3))), ops.ConvolutionTranspose(strides=[2])
        return convolve_to_size(x.b, op, x.port, weights, [size.port], centered=True)

    y = run(function, np.array([[[1.0, 2.0, 4.0]]]), np.array(size))
    assert y.ravel().tolist() == [1, 1, 3, 2, 6, 4, 4][start : start + size]


def test_a_layout_wraps_a_channel_first_operator():
    x = np.random.default_rng(0).random((2, 3, 4, 5))
    y = run(lambda x: NHWC.apply(x.b, ops.MaxPool(kernel=[3, 1]), x.port), x)
    np.testing.assert_array_equal(y, x.max(1, keepdims=True))
    with pytest.raises(ShapeError, match="rank 4"):
        run(lambda x: NHWC.apply(x.b, ops.Relu(), x.port), x[0])


def test_a_layout_picks_the_spatial_entries_of_an_attribute():
    assert Layout.of("NCDHW").spatial([1, 1, 2, 3, 4], "strides") == [2, 3, 4]
    with pytest.raises(UnsupportedError, match="across batch or channels"):
        NHWC.spatial([1, 1, 2, 2], "strides")


def test_checks_name_what_an_input_lacks():
    with pytest.raises(UnsupportedError, match="its axes must be constant"):
        run(lambda x: checks.fixed_ints(x.port, "axes"), np.array([1]))
    with pytest.raises(ShapeError, match=r"laid out as \[N,C,H,W\]"):
        run(lambda x: checks.require_layout(x.port, "NCHW"), np.zeros(3))
