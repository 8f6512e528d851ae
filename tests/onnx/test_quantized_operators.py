"""The standard's quantized operators, and weights of 16 and 4 bits, against onnxruntime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, numpy_helper

import graphport
from tests.onnx.onnx_cases import case, integers, node_model, scales
from tests.onnx.onnx_models import Fixed, assert_converts, floats, parse, write
from tests.onnx.quantized_models import as_written, weights
from tests.support.runtimes import assert_same, convert, run

X = floats(2, 6, 5)
HALVES = np.arange(-300, 300, dtype="f4") / 4
EXTREMES = np.float32([-np.inf, -3e38, -1e10, 1e10, 3e38, np.inf])
SCALE, OUT = Fixed(0.0213, "f4"), (Fixed(0.3137, "f4"), Fixed(101, "u1"))
IMAGE, KERNELS = integers(np.uint8, 2, 4, 6, 5), Fixed(weights(6, 2, 3, 3))
ROWS, COLUMNS = integers(np.uint8, 2, 5, 16), Fixed(weights(16, 6))
WINDOW = {"group": 2, "pads": [1, 0, 1, 2], "strides": [2, 1]}

CASES = [
    case("QuantizeLinear", X, SCALE),
    case("QuantizeLinear", HALVES, Fixed(0.5, "f4"), Fixed(3, "u1")),
    case("QuantizeLinear", HALVES, Fixed(0.5, "f4"), Fixed(-4, "i1")),
    case("QuantizeLinear", EXTREMES, SCALE, Fixed(3, "i1")),
    case("QuantizeLinear", X, scales(6), Fixed(integers(np.int8, 6))),
    case("QuantizeLinear", X, scales(5), Fixed(integers(np.uint8, 5)), axis=-1),
    case("QuantizeLinear", X, scales(5).array, integers(np.uint8, 5), axis=2),
    case("QuantizeLinear", X, scales(2, 2, 5), Fixed(integers(np.int8, 2, 2, 5)), block_size=4),
    case("QuantizeLinear", X * 500, SCALE, output_dtype=TensorProto.INT16),
    case("QuantizeLinear", X * 500, SCALE, Fixed(30001, "u2")),
    case("DequantizeLinear", IMAGE, SCALE, Fixed(121, "u1")),
    case("DequantizeLinear", IMAGE, scales(6), integers(np.uint8, 6), axis=-2),
    case("DequantizeLinear", IMAGE, scales(2, 4, 6, 2), axis=3, block_size=3),
    case("DequantizeLinear", IMAGE, Fixed(0.0213, "f2"), Fixed(121, "u1")),
    case("DequantizeLinear", integers(np.int32, 3, 4), SCALE),
    case("DequantizeLinear", integers(np.int16, 3, 4), SCALE, Fixed(-30000, "i2")),
    case("DynamicQuantizeLinear", X, outputs=3),
    case("DynamicQuantizeLinear", np.abs(X) + 1, outputs=3),
    case("DynamicQuantizeLinear", X * 0, outputs=3),
    case("MatMulInteger", ROWS, COLUMNS),
    case("MatMulInteger", ROWS, COLUMNS, Fixed(121, "u1"), Fixed(weights(6))),
    case("MatMulInteger", *(integers(np.uint8, *s, low=200) for s in ((3, 2000), (2000, 4)))),
    case("ConvInteger", IMAGE, Fixed(integers(np.uint8, 6, 2, 3, 3)), Fixed(121, "u1"), **WINDOW),
    case("QLinearMatMul", ROWS, SCALE, Fixed(121, "u1"), COLUMNS, SCALE, Fixed(0, "i1"), *OUT),
    case(
        "QLinearConv",
        *(IMAGE, SCALE, Fixed(121, "u1"), KERNELS, scales(6), Fixed([0] * 6, "i1"), *OUT),
        Fixed(integers(np.int32, 6, low=-9000, high=9000)),
        **WINDOW,
    ),
]


@pytest.mark.parametrize(("op_type", "inputs", "settings"), CASES)
def test_an_operator_matches_onnxruntime(op_type, inputs, settings, target, tmp_path):
    assert_converts(*node_model(op_type, *inputs, **settings), tmp_path, target)


def stored_bytes(path):
    return sum(file.stat().st_size for file in path.parent.glob("converted.*"))


@pytest.mark.parametrize("depth", [256, 250])
@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_4_bit_weights_stay_4_bits(dtype, depth, target, tmp_path):
    model = parse(
        f"""(float[3,{depth}] x) => (float[3,255] y) {{
            w = DequantizeLinear<axis=0, block_size=64>(steps, scale, zero)
            y = MatMul(x, w)
        }}""",
        opset=21,
        steps=integers(dtype, depth, 255),
        scale=scales(4, 255).array,
        zero=integers(dtype, 4, 255),
    )
    feeds, path = {"x": floats(3, depth)}, convert(write(tmp_path, model), tmp_path, target)
    got = run(path, feeds)["y"] if target == "ir11" else as_written(path, feeds)[0]
    assert_same({"y": got}, {"y": as_written(model, feeds)[0]})
    assert stored_bytes(path) < depth * 255 * 0.8


@pytest.mark.parametrize("dtype", [ml_dtypes.uint4, np.int8, np.uint8])
@pytest.mark.parametrize("block_size", [0, 1, 16, 24, 100])
@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("product", ["MatMul", "Gemm<transB=1>"])
def test_weights_quantized_along_either_axis(product, axis, block_size, dtype, tmp_path):
    shape = [64, 64] if block_size else [64]
    if block_size:
        shape[axis] = -(-64 // block_size)
    model = parse(
        f"""(float[3,64] x) => (float[3,64] y) {{
            w = DequantizeLinear<axis={axis}, block_size={block_size}>(steps, scale, zero)
            y = {product}(x, w)
        }}""",
        opset=21,
        steps=integers(dtype, 64, 64),
        scale=scales(*shape).array,
        zero=integers(dtype, *shape, seed=1),
    )
    feeds, path = {"x": floats(3, 64)}, convert(write(tmp_path, model), tmp_path, "ir11")
    assert_same(run(path, feeds), {"y": as_written(model, feeds)[0]})


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_4_bit_activations(dtype, target, tmp_path):
    model = parse(
        """(float[2,6,5] x) => (float[2,6,5] y) {
            q = QuantizeLinear(x, scale, zero)
            y = DequantizeLinear(q, scale, zero)
        }""",
        opset=21,
        scale=scales(6, around=0.2).array,
        zero=integers(dtype, 6),
    )
    assert_converts(model, {"x": X}, tmp_path, target)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.int4])
def test_cast_weights_stay_compact(dtype, target, tmp_path):
    stored = (floats(256, 128) * 2).clip(-7, 7).astype(dtype)
    model = parse(
        "(float[3,256] x) => (float[3,128] y) { w = Cast<to=1>(stored) y = MatMul(x, w) }",
        opset=21,
        stored=stored,
    )
    x, path = floats(3, 256), convert(write(tmp_path, model), tmp_path, target)
    assert_same(run(path, {"x": x}), {"y": x @ stored.astype(np.float32)})
    assert stored_bytes(path) < len(numpy_helper.from_array(stored).raw_data) + 4000


@pytest.mark.parametrize("code", ["FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT4E2M1", "INT4"])
def test_casts_to_small_types_are_refused(code, target, tmp_path):
    model = parse(
        f"""(float[4] x) => (float[4] y) {{
            small = Cast<to={getattr(TensorProto, code)}>(x)
            y = Cast<to=1>(small)
        }}""",
        opset=23,
    )
    with pytest.raises(graphport.UnsupportedError, match=f"(?i){code}|cast to i4"):
        convert(write(tmp_path, model), tmp_path, target)


@pytest.mark.parametrize(
    "body",
    [
        "narrow = Cast<to=16>(x) y = Cast<to=1>(narrow)",
        "narrow = Cast<to=16>(x) wide = Cast<to=1>(narrow) y = Sub(wide, x)",
    ],
)
def test_a_cast_to_bfloat16_and_back_rounds(body, target, tmp_path):
    model = parse(f"(float[2,6,5] x) => (float[2,6,5] y) {{ {body} }}", opset=21)
    feeds = {"x": X * 2}
    path = convert(write(tmp_path, model), tmp_path, target)
    np.testing.assert_array_equal(run(path, feeds)["y"], as_written(model, feeds)[0])
