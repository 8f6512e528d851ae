"""What a builder is given as a constant is what the graph holds, or an error."""

import math
import tracemalloc

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph, Tensor, testing
from graphport_ops.terms import Term
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import convert, run, save


def times(dtype, literal):
    return testing.build(lambda b, x: b.add(ops.Multiply(), x, literal), f"x[2]{{{dtype}}}")


@pytest.mark.parametrize(
    ("dtype", "literal", "named"),
    [
        ("i32", 0.5, "0.5"),
        ("i32", [2, -1.25], "-1.25"),
        ("i32", 2**31, "2147483648"),
        ("i32", 3e9, "3000000000.0"),
        ("i64", 2**63, "9223372036854775808"),
        ("i64", 2**70, "1180591620717411303424"),
        ("i64", math.nan, "nan"),
        ("i8", -math.inf, "-inf"),
        ("u8", -1, "-1"),
        ("u8", [np.int64(1), np.int64(256)], "256"),
        ("u64", -1, "-1"),
        ("boolean", 2, "2"),
        ("boolean", 0.5, "0.5"),
        ("f16", 65520, "65520"),
        ("f32", -1e39, r"-1e\+39"),
        ("f64", 10**400, "1000"),
        ("f32", 1j, "1j"),
        ("f32", None, "None"),
        ("f32", "2", "2"),
    ],
)
def test_a_literal_that_its_type_cannot_hold_is_refused(dtype, literal, named):
    with pytest.raises(graphport.ModelError, match=f"{dtype} cannot hold the constant {named}"):
        times(dtype, literal)


@pytest.mark.parametrize(
    ("dtype", "literal"),
    [
        ("i32", 2.0),
        ("i32", True),
        ("i64", [2**63 - 1, 1.0]),
        ("u64", [2**64 - 1, 1]),
        ("boolean", 1),
        ("f16", [65504, -math.inf]),
        ("f32", [2**70, 0.5]),
        ("c64", 1j),
    ],
)
def test_a_literal_that_fits_keeps_its_value(dtype, literal):
    (constant,) = times(dtype, literal).nodes(graphport.Constant)
    assert constant.out_port().value.tolist() == literal


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (0.5, DType.i32),
        (np.array([1.5]), DType.i32),
        (np.array([2**40]), DType.i32),
        (np.float32(1e5), DType.f16),
        (8, DType.i4),
        (3.4e38, DType.bf16),
        (1e39, None),
        (2**64, None),
        (Tensor.of(np.ones(2, np.float32)), DType.f16),
    ],
)
def test_a_stated_or_default_type_is_held_to_the_same(value, dtype):
    with pytest.raises(graphport.ModelError, match="the constant"):
        Builder(Graph()).constant(value, dtype)


def test_an_integer_gemm_scales_by_fractions(tmp_path, target):
    gemm = ops.Gemm(alpha=0.5, beta=1.5)
    graph = testing.build(lambda b, x: b.add(gemm, x, x, x), "x[2,2]{i32}")
    x = np.array([[3, -4], [5, 7]], np.int32)
    found = run(save(graph, tmp_path, target), {"x": x})["y"]
    np.testing.assert_array_equal(found, (0.5 * (x @ x) + 1.5 * x).astype(np.int32))


def test_bounds_beyond_f16_bound_nothing():
    clamp = ops.Clamp(min=0.0, max=float(np.finfo(np.float32).max))
    graph = testing.build(clamp.decompose, "x[8]{f16}")
    testing.assert_same_outputs(graph, lambda x: np.maximum(x, 0))


def test_causal_attention_in_f16_masks_with_a_value_that_f16_holds(tmp_path):
    text = """(float16[1,3,4] q) => (float16[1,3,4] y) {
        y = com.microsoft.MultiHeadAttention<num_heads = 2, unidirectional = 1>(q, q, q) }"""
    model = parse(text)
    model.opset_import.add(domain="com.microsoft", version=1)
    source, feeds = write(tmp_path, model), {"q": floats(1, 3, 4).astype(np.float16)}
    found = run(convert(source, tmp_path, "onnx"), feeds)
    np.testing.assert_allclose(found["y"], run(source, feeds)["y"], atol=5e-3)


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


FORMS = {
    "array": lambda array: array,
    "tensor": Tensor.of,
    "read-only view": read_only,
    "broadcast": lambda array: np.broadcast_to(array, (2, len(array))),
    "buffer": lambda array: Tensor.from_bytes(DType.f32, array.shape, array.data.cast("B")),
}


@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize("form", FORMS)
def test_editing_an_array_afterwards_leaves_the_graph_alone(form, size):
    array = np.ones(size, np.float32)
    graph = testing.build(lambda b, x: b.add(ops.Add(), x, FORMS[form](array)), f"x[2,{size}]")
    array[:] = 5
    testing.assert_same_outputs(graph, lambda x: x + 1)


def test_an_inferred_value_cannot_be_edited():
    port = Builder(Graph()).add(ops.Add(), [1, 2], [3, 4])
    with pytest.raises(ValueError, match="read-only"):
        port.value[0] = 0


def test_read_only_and_repeated_weights_take_no_more_memory():
    frozen, row = np.zeros(1 << 22, np.float32), np.zeros(8, np.float32)
    frozen.flags.writeable = False
    b = Builder(Graph())
    tracemalloc.start()
    for array in (frozen, frozen.reshape(4, -1).T, np.broadcast_to(row, (1 << 20, 8))):
        b.constant(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


@pytest.mark.parametrize(
    "condition", [lambda x: x > 0, lambda x: x == 0, lambda x: 0 < x < 1, lambda x: max(x, -x)]
)
def test_a_term_is_no_condition(condition):
    b = Builder(Graph())
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(condition(Term(b, b.parameter("x", DType.f32, [2]))))


def test_terms_compare_by_element():
    def compare(b, x):
        return [(Term(b, x) == 1).port, (Term(b, x) != 1).port]

    found = graphport.evaluate(testing.build(compare, "x[2]{i32}"), [np.array([1, 2], np.int32)])
    assert [array.tolist() for array in found] == [[True, False], [False, True]]
