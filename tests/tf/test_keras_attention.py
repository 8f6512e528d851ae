"""Keras's attention layers become one Attention each."""

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import floats
from tests.support.runtimes import SUFFIXES, assert_same, run


@pytest.mark.slow
@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_multi_head_attention(package, tmp_path):
    keras = pytest.importorskip(package)
    x, seen = (
        keras.Input((None, 16), name="x"),
        keras.Input((None, None), dtype="bool", name="seen"),
    )
    y = keras.layers.MultiHeadAttention(4, 8)(x, x, attention_mask=seen)
    y = keras.layers.MultiHeadAttention(2, 4)(y, x, use_causal_mask=True)
    if package == "keras":
        y = keras.layers.GroupQueryAttention(8, 4, 2)(y, x)
    model = keras.Model([x, seen], y)
    model.export(str(tmp_path / "saved"))
    feeds = {"x": floats(2, 5, 16), "seen": floats(2, 5, 5) > -0.5}
    feeds["seen"][1, 2] = False
    expected = np.asarray(model([feeds["x"], feeds["seen"]]))
    for target, suffix in SUFFIXES.items():
        options = {"opset": 23} if target == "onnx" else {}
        report = graphport.convert(tmp_path / "saved", tmp_path / f"m{suffix}", **options)
        counts = report.after.operators
        assert "Softmax" not in counts and counts["Attention"] == 2 + (package == "keras")
        assert_same({"y": next(iter(run(report.files[0], feeds).values()))}, {"y": expected})
