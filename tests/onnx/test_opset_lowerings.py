"""What takes the place of an operator, or of a form of it, that an old opset lacks."""

import itertools

import ml_dtypes
import numpy as np
import onnx
import pytest

import graphport_ops as ops
from graphport import DType
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example
from tests.onnx.onnx_cases import integers
from tests.onnx.onnx_models import (
    assert_converts,
    assert_example,
    assert_valid,
    floats,
    parse,
    write,
)
from tests.runtimes.workarounds import WORKAROUNDS
from tests.support.runtimes import convert, onnx_session

X = floats(2, 3, 4)


def op_types(path):
    return [node.op_type for node in onnx.load(path).graph.node]


def outputs(op, x, *inputs):
    return [Term(x.b, port) for port in x.b.add_node(op, x.port, *inputs).out_ports]


@pytest.mark.parametrize(
    ("empty", "shape"),
    [
        ((0, 3), [3, 0, 2]),
        ((2, 0), [0, 5, 0]),
        ((0, 0), [0, 0, 0]),
        ((0, 6), [-1, 2, 3]),
        ((6, 0), [2, 0, -1]),
    ],
    ids=str,
)
def test_a_computed_zero_is_a_size(empty, shape, tmp_path):
    first, then = (floats(4, 3), [2, -1, 3]), (floats(*empty), shape)
    example = Example(lambda x, sizes: x.apply(ops.Reshape(), sizes), *first, then=then)
    assert_example(example, tmp_path, 13)


@pytest.mark.parametrize(
    ("function", "plain"),
    [
        (lambda x: x.reshape(x.size(0), x.size(1), 2, 2), True),
        (lambda x: x.reshape(2, x.size(0) * x.size(1), 2), True),
        (lambda x: x.reshape(x.size(1), 4, x.size(0)), False),
    ],
)
@pytest.mark.parametrize("empty", [(0, 5, 4), (5, 0, 4)], ids=str)
def test_a_reshape_stays_alone_where_a_zero_does_no_harm(function, plain, empty, tmp_path):
    path = assert_example(Example(function, X, then=[floats(*empty)]), tmp_path, 11)
    assert ("Tile" not in op_types(path)) == plain


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("axes", [([0], [-1]), ([2, 0], [1, -1]), ([0, 1, 2], [2, 1, 0])], ids=str)
def test_reductions_along_computed_axes(axes, keep_dims, tmp_path):
    def reductions(x, axes):
        kinds = (ops.ReduceSum, ops.ReduceMean, ops.ReduceMax)
        return [x.apply(kind(keep_dims=keep_dims), axes) for kind in kinds]

    assert_example(Example(reductions, X, axes[0], then=[floats(3, 2, 5), axes[1]]), tmp_path, 12)


def test_computed_unit_axes_and_parts(tmp_path):
    def function(x, axes, sizes):
        wider = x.apply(ops.Unsqueeze(), axes)
        return [
            wider,
            wider.apply(ops.Squeeze(), axes),
            *outputs(ops.Split(axis=-1), x, sizes.port),
        ]

    example = Example(function, X, [0, -1], [1, 3], then=[floats(1, 2, 4), [3, 1], [4, 0]])
    assert_example(example, tmp_path, 12)


@pytest.mark.parametrize("dynamic", [False, True])
def test_einsum(dynamic, tmp_path):
    operands = {
        "bij,bjk->bik": [(2, 3, 4), (2, 4, 5)],
        "bhqd,bkhd->bqhk": [(2, 3, 4, 5), (2, 6, 3, 5)],
        "...ij,...kj": [(2, 1, 3, 4), (5, 2, 4)],
        "ijk,jkl->il": [(2, 1, 4), (3, 1, 5)],
        "i,j,k->kij": [(2,), (3,), (4,)],
        "ij,jk,kl,l->i": [(2, 3), (3, 4), (4, 5), (5,)],
        "iaii,->ia": [(3, 2, 3, 3), ()],
        "ii": [(3, 3)],
        "ab,ab->": [(2, 3), (2, 3)],
    }

    def function(*inputs):
        left = iter(inputs)
        return [
            next(left).apply(ops.Einsum(equation=text), *itertools.islice(left, len(shapes) - 1))
            for text, shapes in operands.items()
        ]

    inputs = [floats(*shape) for shapes in operands.values() for shape in shapes]
    assert_example(Example(function, *inputs, dynamic=dynamic), tmp_path, 11)


@pytest.mark.parametrize(("length", "opset"), [(1, 16), (7, 11), (400, 16), (1030, 13), (6, 17)])
def test_fourier_transforms(length, opset, tmp_path):
    def function(x):
        real = x.take(0, -1).apply(ops.RealDFT(axis=1, length=length))
        return [real, *(x.apply(ops.DFT(axis=1, inverse=flag)) for flag in (False, True))]

    assert_example(Example(function, floats(2, length, 3, 2)), tmp_path, opset)


def test_a_fourier_transform_of_any_length(tmp_path):
    example = Example(lambda x: x.apply(ops.DFT(axis=0)), floats(5, 2), then=[floats(48, 2)])
    assert_example(example, tmp_path, 13)


@pytest.mark.parametrize(("reduction", "opset"), [("sum", 11), ("prod", 15), ("max", 17)])
@pytest.mark.parametrize("count", [0, 1, 37])
def test_scatters_that_reduce(reduction, opset, count, tmp_path):
    def function(x, places, updates):
        rows = x.apply(ops.ScatterND(reduction=reduction), places.take([0], 1), updates)
        return [rows, x.apply(ops.ScatterElements(reduction=reduction), places, updates)]

    def inputs(n):
        return floats(3, 4), integers(np.int64, n, 4, low=-3, high=2), floats(n, 4)

    assert_example(Example(function, *inputs(5), then=inputs(count)), tmp_path, opset)


@pytest.mark.parametrize("dtype", [DType.boolean, DType.bf16], ids=str)
def test_scatters_of_types_that_a_loop_cannot_add(dtype, tmp_path):
    def function(x):
        data = x.floor().to(dtype)
        return data.apply(ops.ScatterND(reduction="sum"), [[1], [1]], data).to(DType.f32)

    assert_example(Example(function, X), tmp_path, 13)


def test_forms_of_indexing(tmp_path):
    def function(x, indices):
        last = [x.floor().apply(kind(axis=1, last=True)) for kind in (ops.ArgMax, ops.ArgMin)]
        return [*last, *(x.apply(ops.GatherND(batch_dims=n), indices) for n in (1, 2))]

    indices = integers(np.int64, 2, 3, 5, 1, low=-3, high=2)
    assert_example(Example(function, X, indices, then=[X[:1], indices[:1, :, :2]]), tmp_path, 11)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.uint32, np.int64])
def test_bits(dtype, tmp_path):
    def function(x, y):
        binary = (ops.BitwiseAnd(), ops.BitwiseOr(), ops.BitwiseXor())
        top = np.array(1 << (8 * np.dtype(dtype).itemsize - 1), np.uint64).astype(dtype)
        return [x.apply(ops.BitwiseNot()), *(x.apply(op, z) for op in binary for z in (y, 7, top))]

    inputs = integers(dtype, 3, 8), integers(dtype, 8)
    assert_example(Example(function, *inputs), tmp_path, 17)


def test_a_layer_norm_of_half_floats_does_not_overflow(tmp_path):
    scale = np.ones(4, np.float16)
    example = Example(lambda x: x.apply(ops.LayerNorm(), scale), (X * 1000).astype(np.float16))
    path = assert_example(example, tmp_path, 13)
    assert op_types(path)[0] == "Cast"


@pytest.mark.parametrize("opset", [11, 13, 20])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4, np.int16, np.int8])
def test_quantizers_of_other_types(dtype, opset, tmp_path):
    text = """(float[2,3,4] x) => (float[2,3,4] y, float[4,6] z) {
        q = QuantizeLinear(x, scales, zeros)
        y = DequantizeLinear(q, scales, zeros)
        z = DequantizeLinear<axis=0, block_size=2>(weights, blocks)
    }"""
    zeros = integers(dtype, 3, low=0, high=3)
    weights = {"weights": integers(dtype, 4, 6), "blocks": abs(floats(2, 6))}
    model = parse(text, 21, scales=np.array([0.1, 0.3, 0.05], "f"), zeros=zeros, **weights)
    assert_valid(assert_converts(model, {"x": X}, tmp_path, "onnx", opset=opset), opset)


@pytest.mark.parametrize("opset", [11, 20])
def test_weights_of_bf16(opset, tmp_path):
    text = "(float[2,3,4] x) => (float[2,3,256] y) { w = Cast<to=1>(stored) y = MatMul(x, w) }"
    model = parse(text, stored=floats(4, 256).astype(DType.bf16.numpy))
    assert_valid(assert_converts(model, {"x": X}, tmp_path, "onnx", opset=opset), opset)


@pytest.mark.parametrize("opset", [13, 22])
def test_poolings_of_regions(opset, tmp_path):
    def function(x, regions):
        pooled = [
            x.apply(ops.ROIPooling(size=size, scale=0.5), regions) for size in ((1, 1), (3, 2))
        ]
        corners, images = regions.take([1, 2, 3, 4], 1), regions.take(0, 1).to(DType.i64)
        aligned = (ops.ROIAlign(size=(2, 3), scale=0.5, half_pixel=flag) for flag in (False, True))
        return [*pooled, *(x.apply(op, corners, images) for op in aligned)]

    regions = np.array([[1, 1, 2, 9, 7], [0, -5, 3, 30, 4], [0, 40, 40, 50, 50], [1, 6, 6, 6, 6]])
    x, regions = floats(2, 3, 6, 7), regions.astype(np.float32)
    assert_example(Example(function, x, regions, then=[x, regions[:0]]), tmp_path, opset)


def test_random_numbers_in_opset_23(tmp_path):
    text = """(float[4000] x) => (float[4000] u, float[4000] v, float[4000] n) {
        u = RandomUniformLike<low=2.0, high=6.0>(x)
        v = RandomUniform<low=2.0, high=6.0, shape=[4000]>()
        n = RandomNormalLike<mean=1.0, scale=3.0, seed=5.0>(x)
    }"""
    path = convert(write(tmp_path, parse(text)), tmp_path, "onnx", opset=23)
    assert_valid(path, 23)
    session = onnx_session(path)
    (u, v, n), again = (session.run(None, {"x": floats(4000)}) for _ in range(2))
    assert 2 <= u.min() < 2.1
    assert 5.9 < u.max() <= 6
    np.testing.assert_allclose([u.mean(), u.std(), n.mean(), n.std()], [4, 1.155, 1, 3], atol=0.25)
    assert np.abs(np.corrcoef([u, v, n, *again]) - np.eye(6)).max() < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("opset", [11, 13, 17, 19, 23])
@pytest.mark.parametrize(
    "example",
    [
        pytest.param(defect.example, id=f"{item.name}-{index}")
        for item in WORKAROUNDS
        for index, defect in enumerate(item.defects)
        if defect.runtime == "onnxruntime"
    ],
)
def test_the_work_arounds_hold(example, opset, tmp_path):
    assert_example(example, tmp_path, opset)
