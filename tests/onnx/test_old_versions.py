"""Old operator versions. Where onnxruntime has dropped one, NumPy restates its specification."""

import numpy as np
import pytest

from tests.onnx.onnx_models import Fixed, floats, single_node, write
from tests.support.runtimes import assert_same, convert, run, run_onnx

X, V = floats(2, 3, 4, 5), floats(3)
CHANNELS = V.reshape(3, 1, 1)


def case(op_type, opset, *inputs, expected=None, **settings):
    return pytest.param(op_type, opset, inputs, expected, settings, id=f"{op_type}-{opset}")


CASES = [
    case("Add", 6, X, V, broadcast=1, axis=1, expected=X + CHANNELS),
    case("Less", 1, X, X[0, 0], broadcast=1, expected=np.less(X, X[0, 0])),
    case("PRelu", 6, X, Fixed(V), expected=np.where(X < 0, X * CHANNELS, X)),
    case("Cast", 1, X * 4, to="INT32", expected=(X * 4).astype(np.int32)),
    case("Concat", 1, X, X, expected=np.concatenate([X, X], 1)),
    case("Reshape", 1, X, shape=[0, -1], expected=X.reshape(2, -1)),
    case("Pad", 1, V, paddings=[1, 2], value=4.0, expected=np.pad(V, (1, 2), constant_values=4)),
    case("Tile", 1, X, Fixed(2), Fixed(1), expected=np.tile(X, (1, 2, 1, 1))),
    case("Dropout", 6, X, is_test=1, ratio=0.3, expected=X),
    case("Scale", 1, X, scale=3.0, expected=X * 3),
    case("ConstantFill", 1, V, extra_shape=[2], value=4.0, expected=np.full((3, 2), 4, "f4")),
    case("ConstantFill", 1, np.array([1, 2]), input_as_shape=1, expected=np.zeros((1, 2), "f4")),
    case("Affine", 8, X, alpha=2.0, beta=-1.0),
    case("ScaledTanh", 8, X, alpha=2.0, beta=0.5),
    case("ParametricSoftplus", 8, X, alpha=2.0, beta=0.5),
    case("ThresholdedRelu", 8, X, alpha=0.5),
    case("ImageScaler", 8, X, scale=0.5, bias=V.tolist()),
    case("Crop", 8, X, border=[2, 1, 0, 1]),
    case("Crop", 8, X, border=[2, 1, 0, 0], scale=[2, 1]),
    case("DynamicSlice", 9, X, np.array([1, -3]), np.array([9, -1]), Fixed([1, 3])),
    case("MeanVarianceNormalization", 8, X),
    case("MeanVarianceNormalization", 8, X, across_channels=1),
    case("MeanVarianceNormalization", 8, X, normalize_variance=0),
    case("Hardmax", 11, X, axis=2),
    case("LogSoftmax", 11, X),
    case("Split", 11, X, axis=1, split=[3]),
    case("Squeeze", 11, X[:1], axes=[0]),
    case("TopK", 9, X, k=2, axis=2, outputs=2),
    case("Scatter", 9, V, np.array([2]), floats(1)),
    case("LpPool", 11, X, kernel_shape=[2, 2], p=3),
]


@pytest.mark.parametrize(("op_type", "opset", "inputs", "expected", "settings"), CASES)
def test_old_version(op_type, opset, inputs, expected, settings, target, tmp_path):
    model, feeds = single_node(op_type, *inputs, opset=opset, **settings)
    wanted = run_onnx(model.SerializeToString(), feeds) if expected is None else {"y0": expected}
    assert_same(run(convert(write(tmp_path, model), tmp_path, target), feeds), wanted)
