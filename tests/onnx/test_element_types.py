"""Each operator in each element type, on values from the whole range, in the ONNX target."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import DType
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example
from tests.onnx.onnx_models import assert_valid
from tests.support.runtimes import assert_same, run, save

INTEGERS = [DType[f"{sign}{bits}"] for sign in "iu" for bits in (8, 16, 32, 64)]
FLOATS = [DType.f16, DType.f32, DType.f64]
SHAPE = (2, 4, 6, 8)
PLACES = np.random.default_rng(0).integers(0, 8, SHAPE)


def named(names, *inputs, **attributes):
    """For each operator, a function of two Terms. `inputs` follow the first, else the second."""

    def function(op):
        rest = inputs or [None] * isinstance(op, ops.Binary)
        return lambda x, y: x.apply(op, *(y if item is None else item for item in rest))

    label = "".join(f" {key}={value}" for key, value in attributes.items())
    return {name + label: function(getattr(ops, name)(**attributes)) for name in names.split()}


def outputs(op, x, *inputs):
    return [Term(x.b, port) for port in x.b.add_node(op, x.port, *inputs).out_ports]


def divisor(y):
    """The quotient is undefined for 0, and may overflow for -1."""
    return ((y >= 1) | (y + 1 < 0)).select(y, 3)


MOVES = {
    **named("Equal NotEqual Barrier NonZero"),
    **named("DepthToSpace SpaceToDepth", block_size=2),
    **named("Tile Broadcast", [2, 1, 1, 1]),
    **named("Pad", [0, 1, -1, 2], [1, 0, 0, 0]),
    **named("Pad", [0, 1, 1, 2], [1, 0, 0, 0], mode="reflect"),
    **named("ReduceMax ReduceMin", [1, -1]),
    **named("ArgMax ArgMin", axis=-1),
    **named("Interpolate", [7, 3], axes=(2, 3), by="sizes"),
    **named("GatherElements", PLACES, axis=3),
    "Select": lambda x, y: Term(x.b, x.b.constant(PLACES > 3)).select(x, y),
    "Unique": lambda x, y: outputs(ops.Unique(), x.reshape(-1)),
}
ARITHMETIC = {
    **named("Add Subtract Multiply Maximum Minimum Less LessEqual Greater GreaterEqual"),
    **named("Abs Sign Negative Relu PRelu Floor Ceiling Round MatMul"),
    **named("Clamp", min=3, max=100),
    **named("MaxPool", kernel=(2, 3), pads_begin=(1, 1), pads_end=(0, 1)),
    **named("ReduceSum ReduceProd CumSum", np.array(-1)),
    **named("ReduceSum", [0, 2], keep_dims=True),
    **named("Einsum", None, equation="abij,abkj->aik"),
    "MatMul": lambda x, y: x.apply(ops.MatMul(transpose_b=True), y),
    "Gemm": lambda x, y: x.reshape(-1, 8).apply(
        ops.Gemm(), y.reshape(8, -1), x.reshape(-1).take(0)
    ),
    "TopK": lambda x, y: outputs(ops.TopK(), x, 3),
    "Divide": lambda x, y: x / divisor(y),
    "FloorMod": lambda x, y: x % divisor(y),
    "Mod": lambda x, y: x.apply(ops.Mod(), divisor(y)),
    "Range": lambda x, y: (n := x.reshape(-1).take(0).at_most(100)).apply(ops.Range(), n + 8, 3),
    **{f"Power {n}": named("Power", n)["Power"] for n in (0, 2, 3, 5)},
    **{
        name: function
        for how in ("sum", "prod", "min", "max")
        for name, function in (
            named("ScatterElements", PLACES, None, axis=3, reduction=how)
            | named("ScatterND", [[1], [0]], None, reduction=how)
        ).items()
    },
}
OF_INTEGERS = {
    **named("BitwiseAnd BitwiseOr BitwiseXor BitwiseNot"),
    **named("ShiftLeft", 3),
    "ShiftRight": lambda x, y: x.at_least(0).apply(ops.ShiftRight(), 3),
    "Power": lambda x, y: x.apply(ops.Power(), y % 64),
    "Power of much": lambda x, y: x.apply(ops.Power(), y.at_least(0)),
    "ReduceMean": lambda x, y: (x / 16).apply(ops.ReduceMean(), [-1]),
}
OF_FLOATS = {
    **named("Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Exp Log Sqrt Erf Power"),
    **named("Elu Selu Gelu Mish Sigmoid HardSigmoid HardSwish Softplus Softsign Swish"),
    **named("Softmax LogSoftmax IsNaN IsInf Convolution ConvolutionTranspose"),
    **named("LeakyRelu", slope=0.25),
    **named("AvgPool", kernel=(2, 2)),
    **named("LRN", size=3),
    **named("ReduceMean", [1]),
    **named("Interpolate", [7, 3], axes=(2, 3), by="sizes", mode="linear"),
    "Convolution": lambda x, y: x.apply(ops.Convolution(), y),
    "ConvolutionTranspose": lambda x, y: x.apply(ops.ConvolutionTranspose(), y.reshape(4, 4, 6, 4)),
    "LayerNorm": lambda x, y: x.apply(ops.LayerNorm(), y.reshape(-1, 8).take(0)),
    "InstanceNorm": lambda x, y: x.apply(ops.InstanceNorm(), *[y.reshape(-1, 4).take(0)] * 2),
    "BatchNorm": lambda x, y: x.apply(ops.BatchNorm(), *[abs(y).reshape(-1, 4).take(0)] * 4),
}


def values(dtype, seed):
    """Integers of every magnitude, with the type's ends and with close neighbours among them."""
    rng = np.random.default_rng(seed)
    if not dtype.is_integer:
        return (rng.standard_normal(SHAPE) * (seed != PLACES)).astype(dtype.numpy)
    x = rng.integers(*dtype.limits, SHAPE, dtype.numpy)
    x >>= (rng.integers(0, dtype.bits, SHAPE) * rng.integers(0, 2, SHAPE)).astype(x.dtype)
    x[1, 0] = x[1, 0, 0, 0] ^ rng.integers(0, 4, SHAPE[2:]).astype(x.dtype)
    x[1, 1] = rng.integers(0, 2**32, SHAPE[2:]).astype(x.dtype)
    x[1, 2, 0] = rng.choice(np.array([*dtype.limits, 0, 1], x.dtype), 8)
    return x


def functions_for(dtype):
    if dtype is DType.boolean:
        return MOVES
    return MOVES | ARITHMETIC | (OF_INTEGERS if dtype.is_integer else OF_FLOATS)


def assert_computes(functions, inputs, folder, opset=None, **settings):
    def all_of(x, y):
        results = (function(x, y) for function in functions)
        return [term for r in results for term in (r if isinstance(r, list) else [r])]

    example = Example(all_of, *inputs, **settings)
    graph = example.graph()
    expected = dict(zip(graph.output_types, graphport.evaluate(graph, inputs), strict=True))
    path = save(graph, folder, "onnx", opset=opset)
    assert_valid(path, opset or 21)
    assert_same(run(path, example.feeds()[0]), expected)


@pytest.mark.parametrize("dtype", [DType.boolean, *INTEGERS, *FLOATS], ids=str)
def test_operators_give_what_numpy_does(dtype, tmp_path):
    assert_computes(functions_for(dtype).values(), [values(dtype, 1), values(dtype, 2)], tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("opset", [11, 12, 14, 17, 23])
@pytest.mark.parametrize("dtype", [DType.boolean, *INTEGERS, *FLOATS], ids=str)
def test_operators_give_the_same_in_other_opsets(dtype, opset, tmp_path):
    inputs = [values(dtype, 1), values(dtype, 2)]
    assert_computes(functions_for(dtype).values(), inputs, tmp_path, opset)


@pytest.mark.parametrize("dtype", [DType.f32, DType.f64, DType.i32, DType.i64], ids=str)
def test_no_cast_in_a_chain_is_skipped(dtype, tmp_path):
    kinds = [DType.boolean, DType.u8, DType.i16, DType.i32, DType.u32, DType.i64, *FLOATS]
    x = np.array([0.5, 1.3, 100.7] if dtype.is_float else [256, 2049, 3], dtype.numpy)

    def chain(index, first, second):
        # Each has its own input, as the runtime leaves a Cast that has several readers.
        return lambda x, y: x.apply(ops.Tile(), [index + 2]).to(first).to(second).to(DType.f64)

    pairs = [(a, b) for a in kinds for b in kinds if not (a.is_float and b is DType.u8)]
    assert_computes([chain(i, *pair) for i, pair in enumerate(pairs)], [x, x], tmp_path)


@pytest.mark.parametrize(
    ("op", "fine", "beyond"),
    [
        (ops.Cosh(), [2.0, np.inf], [2.0, 100.0]),
        (ops.Asinh(), [1e30, -np.inf], [1.0, 1e300]),
        (ops.AvgPool(kernel=(1,)), [[[5, -7]]], [[[5, 2**24 + 1]]]),
    ],
    ids=["result", "input", "integer"],
)
def test_values_beyond_a_stand_in_stop_the_run(op, fine, beyond, tmp_path):
    fine, beyond = np.array(fine), np.array(beyond)
    assert_computes([lambda x, y: x.apply(op)], [fine, fine], tmp_path)
    with pytest.raises(Exception, match=rf"{op.type_name}: its .64 values are beyond f32"):
        run(tmp_path / "saved.onnx", {"x0": beyond, "x1": beyond})


def test_a_tiny_double_is_not_zero(tmp_path):
    x = np.array([1e-300, 0, 1e300])
    assert_computes([MOVES["NonZero"]], [x, x], tmp_path)


@pytest.mark.parametrize("shape", [(), (0, 3), (2, 0)], ids=str)
def test_a_barrier_passes_any_shape(shape, tmp_path):
    x = np.ones(shape, np.float32)
    assert_computes([MOVES["Barrier"]], [x, x], tmp_path, dynamic=True)


@pytest.mark.parametrize("shape", [(0, 3), (2, 0), (2, 3)], ids=str)
def test_integer_reductions_of_open_sizes(shape, tmp_path):
    x = np.full(shape, 2**60 + 1)
    assert_computes(named("ReduceSum ReduceProd", [1]).values(), [x, x], tmp_path, dynamic=True)
