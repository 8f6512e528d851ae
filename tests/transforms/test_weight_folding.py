import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Constant, DType, Tensor
from tests.transforms.rewrites import (
    Value,
    assert_untouched,
    graph_of,
    last_node,
    operators,
    optimized,
    weights,
)

FOLDS = ("fold-pads", "fold-output-scales", "fold-input-scales")
IMAGE = ("N", 4, 5, 5)
PADS = {"pads_begin": (1, 1), "pads_end": (1, 1)}
KERNEL = weights(4, 4, 3, 3)
SCALE, SHIFT = weights(4, 1, 1, seed=1) + 2, weights(4, 1, 1, seed=2)
STATISTICS = [weights(4, seed=seed) + 1.5 for seed in range(4)]

LAYERS = {
    "plain": lambda x: x.Convolution(KERNEL, strides=(2, 1)),
    "bias": lambda x: x.Convolution(KERNEL, weights(4)),
    "groups": lambda x: x.Convolution(weights(4, 2, 3, 3), weights(4), groups=2),
    "depthwise": lambda x: x.Convolution(weights(4, 1, 3, 3), groups=4),
    "pointwise": lambda x: x.Convolution(weights(4, 4, 1, 1), auto_pad="same_upper"),
}
PADDING_LAYERS = {
    "padded": lambda x: x.Convolution(KERNEL, **PADS),
    "same": lambda x: x.Convolution(KERNEL, auto_pad="same_upper"),
    "transposed": lambda x: x.ConvolutionTranspose(KERNEL, weights(4), strides=(2, 2)),
    "transposed groups": lambda x: x.ConvolutionTranspose(weights(4, 2, 2, 2), groups=2),
}
CONVOLUTIONS = LAYERS | PADDING_LAYERS


def kinds(graph):
    return [name.removesuffix("Transpose") or name for name in operators(graph)]


@pytest.mark.parametrize("layer", CONVOLUTIONS.values(), ids=CONVOLUTIONS)
def test_scales_and_shifts_fold_into_the_convolution_before(layer, tmp_path):
    def make(x):
        (y := layer(x)).port.node.name = "layer"
        return (1 - (y.BatchNorm(*STATISTICS) * SCALE + SHIFT)) / 3

    graph = optimized(graph_of(make, IMAGE), tmp_path)
    assert (kinds(graph), last_node(graph).name) == (["Convolution"], "layer")


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_scale_always_folds_into_the_convolution_after_and_a_shift_without_pads(name, tmp_path):
    graph = optimized(graph_of(lambda x: CONVOLUTIONS[name]((x - SHIFT) / SCALE), IMAGE), tmp_path)
    assert kinds(graph) == ["Add"] * (name in PADDING_LAYERS) + ["Convolution"]
    assert last_node(graph).name == "last"


ORDERS = {
    "first": lambda x: (x.Gather([1, 2, -1, 0], axis=1) - SHIFT) * SCALE,
    "last": lambda x: ((x - SHIFT) * SCALE).Gather([1, 2, 3, 0], axis=-3),
    "twice": lambda x: (x.Gather([1, 0, 2, 3], axis=1) * SCALE + SHIFT).Gather(
        [1, 2, 3, 0], axis=1
    ),
    "by a slice": lambda x: Value(ops.build.flip(x.b, (x + SHIFT).port, 1)),
}


@pytest.mark.parametrize("name", ["bias", "padded", "transposed"])
@pytest.mark.parametrize("reorder", ORDERS.values(), ids=ORDERS)
def test_a_channel_order_folds_into_the_convolution_after(reorder, name, tmp_path):
    graph = optimized(graph_of(lambda x: CONVOLUTIONS[name](reorder(x)), IMAGE), tmp_path)
    assert kinds(graph) == ["Add"] * (name in PADDING_LAYERS) + ["Convolution"]


@pytest.mark.parametrize("resizable", [False, True])
def test_preprocessing_folds_across_a_change_of_layout(resizable, tmp_path):
    def make(x):
        prepared = (x.Gather([3, 2, 1, 0], axis=3) - SHIFT.ravel()) / SCALE.ravel()
        return prepared.transpose(0, 3, 1, 2).Convolution(KERNEL)

    graph = optimized(graph_of(make, (1, 4, 4, 4), resizable=resizable), tmp_path)
    assert operators(graph) == ["Transpose", "Convolution"]


def test_a_bias_folds_across_a_squeeze(tmp_path):
    def make(x):
        return x.Unsqueeze([2]).Convolution(weights(4, 4, 1, 3)).Squeeze([2]) + SHIFT[:, 0]

    graph = optimized(graph_of(make, (2, 4, 6)), tmp_path)
    assert operators(graph) == ["Unsqueeze", "Convolution", "Squeeze"]


PRODUCTS = {
    "matrix": ((3, 4), ["Gemm"], lambda x: x.MatMul(weights(4, 4))),
    "transposed": ((3, 4), ["Gemm"], lambda x: x.MatMul(weights(4, 4), transpose_b=True)),
    "gemm": ((3, 4), ["Gemm"], lambda x: x.Gemm(weights(4, 4), weights(1, 4), alpha=2, beta=3)),
    "batch": ((2, "T", 4), ["MatMul", "Add"], lambda x: x.MatMul(weights(4, 4))),
    "vector": ((4,), ["MatMul", "Add"], lambda x: x.MatMul(weights(4, 4))),
}


@pytest.mark.parametrize(("shape", "left", "product"), PRODUCTS.values(), ids=PRODUCTS)
def test_both_sides_fold_into_a_matrix_product(shape, left, product, tmp_path):
    def make(x):
        return (product((x - SHIFT.ravel()) * SCALE.ravel()) + weights(4)) * weights(4, seed=1) - 2

    assert operators(optimized(graph_of(make, shape), tmp_path)) == left


def test_zero_pads_fold_into_a_convolution(tmp_path):
    def make(x):
        return x.Pad([0, 0, 1, 0], [0, 0, 2, 1], 0).Convolution(KERNEL, strides=(2, 2), **PADS)

    graph = optimized(graph_of(make, IMAGE), tmp_path)
    assert (operators(graph), last_node(graph).name) == (["Convolution"], "last")
    assert (last_node(graph).op.pads_begin, last_node(graph).op.pads_end) == ((2, 1), (3, 2))


def dequantized(x, kernel):
    return x.apply(ops.Dequantize(), (kernel * 100).astype(np.int8), np.float32(0.01))


def quantized(x):
    return x.Quantize(np.float32(0.1), np.uint8(128)).Dequantize(np.float32(0.1), np.uint8(128))


RING = [0, 0, 1, 1]
NEAR_MISSES = {
    "pad with ones": lambda x: x.Pad(RING, RING, 1).Convolution(KERNEL),
    "pad by reflection": lambda x: x.Pad(RING, RING, mode="reflect").Convolution(KERNEL),
    "pad that crops": lambda x: x.Pad(RING, [0, 0, -1, 0]).Convolution(KERNEL),
    "pad of channels": lambda x: x.Pad([0, 1, 0, 0], RING).Convolution(weights(4, 5, 3, 3)),
    "pad before automatic pads": lambda x: x.Pad(RING, RING).Convolution(
        KERNEL, auto_pad="same_upper"
    ),
    "shift before pads": lambda x: (x - SHIFT).Convolution(KERNEL, **PADS),
    "shift and a scale of 0": lambda x: (x * (SCALE * (SHIFT > 0)) + 1).Convolution(KERNEL, **PADS),
    "shift that would cancel digits": lambda x: ((x - 200) * 1000).Convolution(KERNEL),
    "scale along the width": lambda x: x.Convolution(weights(4, 4, 2, 2)) * weights(4),
    "scale that adds an axis": lambda x: x.Convolution(KERNEL) * SCALE[None, None],
    "scale that adds channels": lambda x: x.Convolution(weights(1, 4, 3, 3)) * SCALE,
    "input gains channels": lambda x: (x.mean(1) * SCALE).Convolution(KERNEL),
    "divisor": lambda x: SCALE / x.Convolution(KERNEL),
    "division by 0": lambda x: x.Convolution(KERNEL) / 0,
    "rounding trick": lambda x: x.Convolution(KERNEL) + 12582912.0 - 12582912.0,
    "result is an output too": lambda x: ((y := x.Convolution(KERNEL)) * SCALE, y),
    "input is an output too": lambda x: ((y := x * SCALE).Convolution(KERNEL), y),
    "channel taken twice": lambda x: x.Gather([0, 0, 1, 2], axis=1).Convolution(KERNEL),
    "rows reordered": lambda x: x.Gather([4, 3, 2, 1, 0], axis=2).Convolution(KERNEL),
    "order across groups": lambda x: LAYERS["groups"](x.Gather([3, 2, 1, 0], axis=1)),
    "quantized weights": lambda x: (x * 2).Convolution(dequantized(x, KERNEL)) * SCALE + SHIFT,
    "quantized input": lambda x: quantized(x).Convolution(KERNEL) * SCALE,
    "channels regrouped": lambda x: x.Convolution(KERNEL).Reshape([-1, 9, 4]) * weights(4),
}


@pytest.mark.parametrize("make", NEAR_MISSES.values(), ids=NEAR_MISSES)
def test_near_misses_stay(make):
    assert_untouched(graph_of(make, IMAGE), *FOLDS)


def stored_elements(graph):
    return sum(tensor.size for tensor in {node.op.tensor for node in graph.walk(Constant)})


def test_shared_weights_take_a_bias_but_are_not_copied_for_a_scale(tmp_path):
    def make(x):
        kernel = x.b.constant(KERNEL)
        return (x * 2).Convolution(kernel) * SCALE, x.Relu().Convolution(kernel) + SHIFT

    graph = optimized(graph_of(make, IMAGE), tmp_path)
    assert "Add" not in operators(graph)
    assert stored_elements(graph) < 2 * KERNEL.size


def branching(kernels):
    def make(x):
        then_body, else_body = (
            graph_of(lambda x, k=kernel, n=factor: x.Convolution(k) * n, x.port.dims)
            for factor, kernel in enumerate(kernels, 2)
        )
        condition = x.ReduceMax([0, 1, 2, 3]).Greater(0)
        return condition.If(x, then_body=then_body, else_body=else_body)

    return graph_of(make, IMAGE)


def test_branches_are_folded_unless_they_share_their_weights(tmp_path):
    assert "Multiply" not in operators(optimized(branching([KERNEL, -KERNEL]), tmp_path))
    assert_untouched(branching([Tensor.of(KERNEL)] * 2), *FOLDS)


def test_folded_weights_are_not_read_until_they_are_written():
    reads = []
    kernel = Tensor.computed(DType.f32, KERNEL.shape, lambda: reads.append(1) or KERNEL)
    graph = graph_of(lambda x: (x * SCALE).Convolution(kernel).BatchNorm(*STATISTICS), IMAGE)
    graphport.optimize(graph)
    assert (operators(graph), reads) == (["Convolution"], [])


def test_no_source_name_stays_on_a_tensor_whose_values_changed():
    def make(x):
        steps = [y := x.Convolution(KERNEL), y := y.Unsqueeze([0]), y * SCALE]
        for step, name in zip(steps, ["convolved", "unsqueezed", "scaled"], strict=True):
            step.port.names.append(name)
        return steps[-1]

    graphport.optimize(graph := graph_of(make, IMAGE))
    assert [name for n in graph.nodes() for p in n.out_ports for name in p.names] == ["x", "scaled"]
