"""Each operator against onnxruntime: on both targets, in NumPy, and in what inference says."""

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import Fixed, assert_converts, floats, single_node, write
from tests.support.runtimes import assert_same, convert, quick_on_ir, run, run_onnx

X, IMAGE = floats(2, 3, 5), floats(2, 4, 9, 11)
POSITIVE, UNIT = np.abs(X) + 0.5, np.tanh(X)
INTS = (X * 9).astype(np.int32)
NONZERO = np.where(INTS == 0, 3, INTS)[::-1].copy()
BYTES = np.random.default_rng(0).integers(0, 256, (2, 4, 6, 5), np.uint8)
WEIGHTS = np.random.default_rng(1).integers(-60, 60, (3, 4, 2, 3), np.int8)
CHANNELS = [Fixed(floats(4, seed=seed)) for seed in range(3)]


def f32(*values):
    return Fixed(values if len(values) > 1 else values[0], np.float32)


def case(op_type, *inputs, **settings):
    return pytest.param(op_type, inputs, settings, id=op_type)


UNARY = "Abs Neg Sign Floor Ceil Exp Erf Sin Cos Tan Atan Sinh Cosh Tanh Asinh Relu Sigmoid"
UNARY += " Softplus Softsign Mish HardSwish Identity Elu Selu LeakyRelu HardSigmoid Gelu Shape Size"
REDUCTIONS = "Sum Mean Max Min Prod L1 L2 SumSquare"
CASES = [
    *(case(name, X) for name in UNARY.split()),
    *(case(name, POSITIVE) for name in ("Sqrt", "Log", "Reciprocal")),
    *(case(name, UNIT) for name in ("Asin", "Acos", "Atanh")),
    case("Acosh", POSITIVE + 1),
    case("Round", np.float32([-2.5, -0.5, 0.5, 1.5, 2.4])),
    case("IsNaN", np.float32([1, np.nan, np.inf])),
    case("IsInf", np.float32([1, -np.inf, np.inf]), detect_negative=0),
    case("Not", X > 0),
    *(case(name, X, floats(3, 1)) for name in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Mean")),
    *(case(name, INTS, NONZERO) for name in ("Div", "Mod", "Equal", "Less", "LessOrEqual")),
    *(case(name, X, X[0]) for name in ("Greater", "GreaterOrEqual")),
    *(case(name, X > 0, X[0] > 1) for name in ("And", "Or", "Xor")),
    case("Mod", X, POSITIVE[::-1].copy(), fmod=1),
    case("Pow", POSITIVE, floats(5)),
    case("Pow", X, Fixed(3)),
    case("Sum", X, X, floats(5)),
    case("Where", X > 0, floats(5), floats(3, 1)),
    case("Cast", X * 5, to=6),
    case("Cast", np.float32([0, 0.25, 256, -3]), to=9),
    case("Cast", X > 0, to=1),
    case("CastLike", INTS, X),
    case("Gelu", X, approximate="tanh"),
    case("PRelu", floats(2, 5, 5), Fixed(floats(5))),
    case("PRelu", IMAGE, Fixed(floats(4, 1, 1))),
    case("Clip", X, f32(-0.5), f32(0.25)),
    case("Clip", X, None, floats()),
    case("Clip", INTS, Fixed(-2, np.int32)),
    case("Clip", X, opset=6, max=0.5),
    case("Softmax", X, axis=1),
    case("Softmax", X, opset=11),
    case("LogSoftmax", X, axis=0),
    case("Dropout", X, outputs=2),
    case("MatMul", X, floats(5, 4)),
    case("MatMul", X, floats(5)),
    case("Gemm", floats(5, 2), floats(3, 5), floats(3), transA=1, transB=1, alpha=0.5, beta=2.0),
    case("Shape", IMAGE, start=1, end=-1),
    case("Reshape", X, Fixed([0, -1])),
    case("Reshape", X, np.array([5, 6])),
    *(case("Flatten", IMAGE, axis=axis) for axis in (0, 1, -1, 4)),
    case("Squeeze", floats(2, 1, 3), Fixed([-2])),
    case("Unsqueeze", X, Fixed([-1, 1])),
    case("Transpose", X),
    case("Expand", floats(3, 1), Fixed([2, 1, 4])),
    case("Tile", X, Fixed([1, 2, 3])),
    case("ConstantOfShape", Fixed([2, 3])),
    case("Range", np.array(2), np.array(11), np.array(4)),
    case("Concat", X, floats(2, 1, 5), axis=-2),
    case("Split", X, Fixed([1, 4]), axis=2, outputs=2),
    case("Split", X, axis=2, num_outputs=3, outputs=3),
    case("Slice", X, Fixed([1, -1]), Fixed([2**62, -(2**62)]), Fixed([1, 2]), Fixed([1, -2])),
    case("Slice", X, opset=9, starts=[1], ends=[-1], axes=[2]),
    *(case("Pad", X, Fixed([0, 1, 2, 0, 2, 1]), mode=mode) for mode in ("edge", "reflect")),
    case("Pad", X, Fixed([1, -1, 0, 2]), f32(7), Fixed([0, -1])),
    case("SpaceToDepth", floats(2, 3, 4, 6), blocksize=2),
    case("Gather", X, np.array([[0, -1], [2, -3]]), axis=1),
    case("GatherElements", X, INTS % 9 - 4, axis=2),
    case("GatherND", X, np.array([[[0], [-1]], [[2], [1]]]), batch_dims=1),
    case("ScatterND", X, np.array([[0, -1], [1, 0]]), floats(2, 5)),
    case("ScatterElements", X, INTS[:, :2] % 3 - 1, X[:, 1:].copy(), axis=1, reduction="add"),
    case("NonZero", X > 0),
    *(case(f"Reduce{name}", X, Fixed([0, -1]), keepdims=0) for name in REDUCTIONS.split()),
    case("ReduceLogSum", POSITIVE),
    case("ReduceMean", X, opset=13, axes=[1]),
    case("ArgMax", INTS // 9, axis=2, select_last_index=1),
    case("ArgMin", INTS // 9, axis=-1, keepdims=0),
    case("TopK", np.round(X), Fixed([3]), outputs=2),
    case("CumSum", X, Fixed(-1), exclusive=1, reverse=1),
    case("Conv", IMAGE, Fixed(floats(6, 2, 3, 2)), Fixed(floats(6)), group=2, pads=[1, 0, 2, 1]),
    case("Conv", IMAGE, floats(3, 4, 2, 4), strides=[2, 3], auto_pad="SAME_LOWER"),
    case("Conv", X, Fixed(floats(4, 3, 2)), dilations=[2]),
    case("ConvTranspose", IMAGE, Fixed(floats(4, 3, 3, 2)), Fixed(floats(6)), group=2),
    case("ConvTranspose", IMAGE, floats(4, 2, 3, 3), strides=[2, 3], output_padding=[1, 2]),
    case("ConvTranspose", IMAGE, floats(4, 2, 3, 4), strides=[2, 2], auto_pad="SAME_UPPER"),
    case("MaxPool", IMAGE, kernel_shape=[2, 2], dilations=[2, 3]),
    case("AveragePool", IMAGE, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
    case("GlobalAveragePool", IMAGE),
    case("GlobalLpPool", X, p=3),
    case("MaxPool", IMAGE, kernel_shape=[2, 3], pads=[1, 0, 0, 2], outputs=2),
    case("Trilu", X, np.array(1), upper=0),
    case("OneHot", np.array([[0, -1], [3, 5]]), Fixed(4), f32(-1, 2), axis=1),
    case("Compress", X, np.array([True, False, True]), axis=1),
    case("ReverseSequence", X, np.array([1, 3]), batch_axis=0, time_axis=1),
    case("Einsum", X, floats(5, 3), equation="...ij,ji->...i"),
    case("Det", floats(2, 3, 3)),
    case("BitShift", BYTES, BYTES % 8, direction="RIGHT"),
    case("GridSample", IMAGE, np.tanh(floats(2, 3, 2, 2)), padding_mode="reflection"),
    case("GlobalMaxPool", X),
    case("BatchNormalization", IMAGE, *CHANNELS, f32(1, 2, 0.5, 3), epsilon=0.01),
    case("InstanceNormalization", IMAGE, *CHANNELS[:2]),
    case("LayerNormalization", X, floats(3, 5), floats(3, 5, seed=1), axis=1, outputs=3),
    case("LRN", IMAGE, size=3, alpha=0.5, beta=0.6, bias=2.0),
    case("Resize", IMAGE, f32(1, 1, 0.5, 2), opset=10),
    case("Resize", IMAGE, None, None, Fixed([2, 4, 5, 16]), mode="linear"),
    case("Resize", IMAGE, None, f32(2, 0.6), axes=[3, 2], mode="cubic"),
    case("QuantizeLinear", X, f32(0.01), Fixed(3, np.int8)),
    case("QuantizeLinear", X, f32(0.01, 0.1, 0.02)),
    case("DequantizeLinear", BYTES, f32(0.5, 0.25), Fixed([3, 200], np.uint8), axis=0),
    case("DequantizeLinear", BYTES, Fixed(floats(2, 4, 3, 5)), axis=2, block_size=2),
    case("DynamicQuantizeLinear", X, outputs=3),
    case("MatMulInteger", BYTES, Fixed(WEIGHTS.reshape(-1)[:15].reshape(5, 3)), Fixed(9, np.uint8)),
    case("ConvInteger", BYTES, Fixed(WEIGHTS.view(np.uint8)), Fixed(9, np.uint8), pads=[1] * 4),
    case(
        "QLinearConv",
        *(BYTES, f32(2**-6), Fixed(100, np.uint8)),
        *(Fixed(WEIGHTS), f32(2**-5, 2**-6, 2**-4), Fixed([0, 0, 0], np.int8)),
        *(f32(2**-3), Fixed(128, np.uint8), Fixed([50, -700, 3], np.int32)),
    ),
    case(
        "QLinearMatMul",
        *(BYTES, f32(2**-6), Fixed(100, np.uint8)),
        *(Fixed(BYTES[0, 0, :5]), f32(2**-5), Fixed(120, np.uint8), f32(2**-2), Fixed(9, np.uint8)),
    ),
]


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(("op_type", "inputs", "settings"), CASES)
@quick_on_ir
def test_converted_operator_matches(op_type, inputs, settings, dynamic, target, tmp_path):
    model, feeds = single_node(op_type, *inputs, dynamic=dynamic, **settings)
    assert_converts(model, feeds, tmp_path, target)


def assert_evaluates(model, feeds, folder):
    graph = graphport.load(write(folder, model))
    expected = run_onnx(model.SerializeToString(), feeds)
    arrays = graphport.evaluate(graph, list(feeds.values()))
    assert_same(dict(zip(expected, arrays, strict=True)), expected)
    for type, array in zip(graph.output_types.values(), arrays, strict=True):
        assert len(type.shape) == array.ndim
        assert all(map(graphport.dims.may_equal, type.shape, array.shape))


@pytest.mark.parametrize(("op_type", "inputs", "settings"), CASES)
def test_evaluation_and_inference_match(op_type, inputs, settings, tmp_path):
    assert_evaluates(*single_node(op_type, *inputs, **settings), tmp_path)


@pytest.mark.parametrize("seed", range(60))
@quick_on_ir
def test_random_poolings(seed, target, tmp_path):
    random = np.random.default_rng(seed)
    kernel = random.integers(1, 5, 2)
    settings = {
        "kernel_shape": kernel.tolist(),
        "strides": random.integers(1, 5, 2).tolist(),
        "pads": random.integers(0, np.tile(kernel, 2)).tolist(),
        "ceil_mode": seed % 4 != 0,
    }
    if seed % 3:
        settings["count_include_pad"] = seed % 3 - 1
    op_type = "AveragePool" if seed % 3 else "MaxPool"
    model, feeds = single_node(op_type, IMAGE - 3, dynamic=seed % 5 == 0, **settings)
    assert_converts(model, feeds, tmp_path, target)
    assert_evaluates(model, feeds, tmp_path)


@pytest.mark.parametrize("op_type", ["RandomNormalLike", "RandomUniformLike"])
def test_random_operators_keep_their_distribution(op_type, target, tmp_path):
    settings = {"mean": 3.0, "scale": 2.0} if "Normal" in op_type else {"low": 1.0, "high": 5.0}
    model, feeds = single_node(op_type, floats(400, 500), **settings)
    drawn = run(convert(write(tmp_path, model), tmp_path, target), feeds)["y0"]
    deviation = 2 if "Normal" in op_type else 4 / np.sqrt(12)
    assert drawn.shape == (400, 500)
    assert (drawn.mean(), drawn.std()) == pytest.approx((3, deviation), abs=0.04)
