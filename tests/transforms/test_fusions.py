import math

import numpy as np
import pytest

import graphport_ops as ops
from graphport import DType
from tests.transforms.rewrites import (
    assert_untouched,
    graph_of,
    last_node,
    operators,
    optimized,
    weights,
)

ROOT_2, ROOT_2_PI = math.sqrt(2), math.sqrt(2 / math.pi)
GELU, TANH_GELU = ops.Gelu(), ops.Gelu(approximate=True)

ACTIVATIONS = {
    "gelu, halved last": (GELU, lambda x: x * ((x / ROOT_2).Erf() + 1) * 0.5),
    "gelu, x halved": (GELU, lambda x: (0.5 * x) * (1 + (x * 0.70710677).Erf())),
    "gelu, gate halved": (GELU, lambda x: x * (0.5 + 0.5 * (x / ROOT_2).Erf())),
    "gelu by erfc": (GELU, lambda x: (x / 2) * (1 - (-x * math.sqrt(0.5)).Erf())),
    "tanh gelu": (TANH_GELU, lambda x: 0.5 * x * (1 + (ROOT_2_PI * (x + 0.044715 * x**3)).Tanh())),
    "tanh gelu, factored": (
        TANH_GELU,
        lambda x: x * (0.5 * (1 + (x * 0.7978845608 * (1 + 0.044715 * x * x)).Tanh())),
    ),
    "swish": (ops.Swish(), lambda x: x.Sigmoid() * x),
    "hard swish": (ops.HardSwish(), lambda x: x * (x + 3).Clamp(min=0, max=6) / 6),
    "hard swish, gate scaled": (
        ops.HardSwish(),
        lambda x: (x + 3).Clamp(min=0, max=6) * (1 / 6) * x,
    ),
    "hard swish by relu": (ops.HardSwish(), lambda x: x * (x + 3).Relu().Minimum(6) / 6),
    "hard swish by bounds": (ops.HardSwish(), lambda x: x * (x / 6 + 0.5).Minimum(1).Maximum(0)),
    "hard swish by sigmoid": (ops.HardSwish(), lambda x: x * x.HardSigmoid(alpha=0.1666667)),
}
NOT_ACTIVATIONS = {
    "rough root": lambda x: x * ((x / 1.414).Erf() + 1) * 0.5,
    "not halved": lambda x: x * ((x / ROOT_2).Erf() + 1),
    "shifted gate": lambda x: x * ((x / ROOT_2 + 1e-9).Erf() + 1) * 0.5,
    "gate of another tensor": lambda x: x * ((x.Abs() / ROOT_2).Erf() + 1) * 0.5,
    "other cubic": lambda x: 0.5 * x * (1 + (ROOT_2_PI * (x + 0.0447 * x**3)).Tanh()),
    "square": lambda x: 0.5 * x * (1 + (ROOT_2_PI * (x + 0.044715 * x**2)).Tanh()),
    "steeper sigmoid": lambda x: x * (1.702 * x).Sigmoid(),
    "divided by the gate": lambda x: x / x.Sigmoid(),
    "gate is an output": lambda x: (x * (gate := x.Sigmoid()), gate),
    "constant adds an axis": lambda x: x * (x + np.full((1, 1, 1), 3, "f")).Clamp(min=0, max=6) / 6,
    "other bound": lambda x: x * (x + 3).Clamp(min=0, max=5) / 6,
    "no lower bound": lambda x: x * (x + 3).Minimum(6) / 6,
    "other slope": lambda x: x * x.HardSigmoid(alpha=0.2),
}


@pytest.mark.parametrize(("op", "make"), ACTIVATIONS.values(), ids=ACTIVATIONS)
def test_an_activation_becomes_one_node(op, make, tmp_path):
    graph = optimized(graph_of(lambda x: make(x * 5), ("N", 50)), tmp_path)
    assert operators(graph) == ["Multiply", op.type_name]
    assert (last_node(graph).op, last_node(graph).name) == (op, "last")


@pytest.mark.parametrize("make", NOT_ACTIVATIONS.values(), ids=NOT_ACTIVATIONS)
def test_near_misses_of_activations_stay(make):
    assert_untouched(graph_of(make, (2, 5)), "fuse-gelu", "fuse-swish", "fuse-hard-swish")


def test_only_f32_is_fused():
    assert_untouched(graph_of(ACTIVATIONS["hard swish"][1], [3], DType.f64), "fuse-hard-swish")


SCALE, BIAS = weights(6), weights(6, seed=1)


def torch_norm(x, axes=(-1,), variance_axes=None, epsilon=1e-5, power=2):
    centered = x - x.mean(*axes)
    return centered / ((centered**power).mean(*variance_axes or axes) + epsilon).Sqrt()


def tensorflow_norm(x):
    mean = x.mean(2)
    factor = 1 / (((x - mean) * (x - mean)).mean(2) + 1e-5).Sqrt() * SCALE
    return x * factor + (BIAS - mean * factor)


def norm_by_power(x):
    centered = x - x.mean(-1)
    return centered * ((centered * centered).mean(2) + 1e-5) ** -0.5 * SCALE.reshape(1, 1, 6)


LAST_AXIS = ops.LayerNorm(axis=-1, epsilon=float(np.float32(1e-5)))
NORMS = {
    "PyTorch": (LAST_AXIS, lambda x: torch_norm(x) * SCALE + BIAS),
    "TensorFlow": (LAST_AXIS, tensorflow_norm),
    "no bias": (LAST_AXIS, norm_by_power),
    "two axes": (LAST_AXIS.replace(axis=-2), lambda x: weights(4, 6) * torch_norm(x, (2, 1))),
    "no scale": (ops.MVN(axes=[1], epsilon=0.5), lambda x: torch_norm(x, [1], epsilon=0.5)),
}
NOT_NORMS = {
    "variance over other axes": lambda x: torch_norm(x, [2], [1]),
    "fourth power": lambda x: torch_norm(x, power=4),
    "epsilon for each element": lambda x: torch_norm(x, epsilon=np.abs(SCALE)),
    "epsilon outside the root": lambda x: (c := x - x.mean(2)) / ((c**2).mean(2).Sqrt() + 1e-5),
    "not centered": lambda x: x / ((x**2).mean(2) + 1e-5).Sqrt(),
    "opposite sign": lambda x: (c := x.mean(2) - x) / ((c**2).mean(2) + 1e-5).Sqrt(),
}


@pytest.mark.parametrize(("op", "make"), NORMS.values(), ids=NORMS)
def test_a_normalization_becomes_one_node(op, make, tmp_path):
    graph = optimized(graph_of(make, ("N", 4, 6)), tmp_path)
    assert operators(graph) == [op.type_name]
    assert (last_node(graph).op, last_node(graph).name) == (op, "last")


@pytest.mark.parametrize("make", NOT_NORMS.values(), ids=NOT_NORMS)
def test_near_misses_of_normalizations_stay(make):
    assert_untouched(graph_of(make, (2, 4, 6)), "fuse-normalization", "fuse-layer-norm")


@pytest.mark.parametrize(
    "make",
    [lambda x: torch_norm(x, [1]) * SCALE, lambda x: torch_norm(x) * weights(4, 1)],
    ids=["inner axis", "scale along another axis"],
)
def test_what_layer_norm_cannot_hold_stays_beside_mvn(make, tmp_path):
    assert operators(optimized(graph_of(make, (2, 4, 6)), tmp_path)) == ["MVN", "Multiply"]


def sizes(x):
    return [x.size(axis) for axis in range(4)]


def to_space(x, blocks_first=False, size=2):
    n, c, h, w = sizes(x)
    c /= size * size
    if blocks_first:
        moved = x.reshape(n, size, size, c, h, w).transpose(0, 3, 4, 1, 5, 2)
    else:
        moved = x.reshape(n, c, size, size, h, w).transpose(0, 1, 4, 2, 5, 3)
    return moved.reshape(n, c, h * size, w * size)


def to_depth(x, order):
    n, c, h, w = sizes(x)
    return x.reshape(n, c, h / 2, 2, w / 2, 2).transpose(*order).reshape(n, c * 4, h / 2, w / 2)


def to_space_by_copied_sizes(x):
    def reshape(x, *target):
        return x.Reshape(target, special_zero=True)

    moved = reshape(x.Unsqueeze([2, 3]), 0, -1, 2, 2, 0, 0).transpose(0, 1, 4, 2, 5, 3)
    return reshape(reshape(moved, 0, 0, -1, 1, 0, 0), 0, 0, 0, 0, -1, 1).Squeeze([3, 5])


def to_space_with_inferred_batch(x):
    h, w = x.size(2), x.size(3)
    return x.reshape(-1, 9, 2, 2, h, w).transpose(0, 1, 4, 2, 5, 3).reshape(-1, 9, h * 2, w * 2)


TO_SPACE = ops.DepthToSpace(block_size=2, mode="depth_first")
SHUFFLES = {
    "depth_first": (TO_SPACE, to_space),
    "blocks_first": (ops.DepthToSpace(block_size=3), lambda x: to_space(x, True, 3)),
    "copied sizes": (TO_SPACE, to_space_by_copied_sizes),
    "unshuffle": (
        ops.SpaceToDepth(block_size=2, mode="depth_first"),
        lambda x: to_depth(x, (0, 1, 3, 5, 2, 4)),
    ),
    "to depth": (ops.SpaceToDepth(block_size=2), lambda x: to_depth(x, (0, 3, 5, 1, 2, 4))),
}
IMAGES = {
    "fixed": ((2, 36, 4, 6), False),
    "dynamic batch": (("N", 36, 4, 6), False),
    "dynamic sizes": (("N", 36, "H", "W"), False),
    "resizable": ((2, 36, 4, 6), True),
}


@pytest.mark.parametrize(("shape", "resizable"), IMAGES.values(), ids=IMAGES)
@pytest.mark.parametrize(("op", "make"), SHUFFLES.values(), ids=SHUFFLES)
def test_a_pixel_shuffle_becomes_one_node(op, make, shape, resizable, tmp_path):
    graph = optimized(graph_of(make, shape, resizable=resizable), tmp_path)
    assert operators(graph) == [op.type_name]
    assert (last_node(graph).op, last_node(graph).name) == (op, "last")


def test_a_pixel_shuffle_may_infer_its_batch(tmp_path):
    graph = graph_of(to_space_with_inferred_batch, ("N", 36, "H", "W"))
    assert operators(optimized(graph, tmp_path)) == ["DepthToSpace"]


SHUFFLE = (0, 1, 4, 2, 5, 3)
NOT_SHUFFLES = {
    "another order": ((2, 2, 2, 2, 4, 6), (0, 1, 4, 3, 5, 2), (2, 2, 8, 12)),
    "unequal blocks": ((2, 1, 4, 2, 4, 6), SHUFFLE, (2, 1, 16, 12)),
    "changed batch": ((1, 4, 2, 2, 4, 6), SHUFFLE, (1, 4, 8, 12)),
    "batch changed last": ((2, 2, 2, 2, 4, 6), SHUFFLE, (4, 1, 8, 12)),
    "sizes swapped first": ((2, 2, 2, 2, 6, 4), SHUFFLE, (2, 2, 12, 8)),
    "sizes swapped last": ((2, 2, 2, 2, 4, 6), SHUFFLE, (2, 2, 12, 8)),
    "unequal blocks to depth": ((2, 8, 2, 2, 2, 3), (0, 1, 3, 5, 2, 4), (2, 48, 2, 2)),
}


@pytest.mark.parametrize(("blocks", "order", "result"), NOT_SHUFFLES.values(), ids=NOT_SHUFFLES)
def test_near_misses_of_pixel_shuffles_stay(blocks, order, result):
    graph = graph_of(lambda x: x.Reshape(blocks).transpose(*order).Reshape(result), (2, 8, 4, 6))
    assert_untouched(graph, "pixel-shuffle")


def test_what_is_a_pixel_shuffle_only_at_the_present_size_stays_in_a_resizable_graph():
    def make(x):
        return x.Reshape([-1, 2, 2, 2, 4, 6]).transpose(*SHUFFLE).Reshape([-1, 2, 8, 12])

    assert_untouched(graph_of(make, (2, 8, 4, 6), resizable=True), "pixel-shuffle")


def test_a_height_inferred_beside_a_rounded_width_is_not_trusted():
    def make(x):
        blocks = x.reshape(1, 3, -1, 2, x.size(3) / 2, 2).transpose(0, 1, 3, 5, 2, 4)
        return blocks.reshape(1, 12, -1, x.size(3) / 2)

    assert_untouched(graph_of(make, (1, 3, "H", "W")), "pixel-shuffle")
