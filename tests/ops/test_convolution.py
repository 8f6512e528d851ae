"""Convolutions over more than three spatial axes, against ONNX's reference implementation."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.onnx.onnx_models import floats, single_node, write
from tests.support.runtimes import assert_same, convert, run

STRIDES = {"strides": [2, 1, 3, 1]}
CASES = {
    "uneven pads": ("Conv", {"pads": [2, 0, 1, 0, 0, 1, 0, 0], "dilations": [2, 1, 1, 1]}),
    "same upper": ("Conv", {"auto_pad": "SAME_UPPER", **STRIDES}),
    "same lower": ("Conv", {"auto_pad": "SAME_LOWER", **STRIDES}),
    "output padding": (
        "ConvTranspose",
        {"output_padding": [1, 0, 2, 0], "pads": [1, 0, 0, 0, 0, 1, 0, 0], **STRIDES},
    ),
}


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", CASES)
def test_four_spatial_axes(tmp_path, target, name, dynamic):
    op_type, attributes = CASES[name]
    arrays = floats(2, 2, 4, 3, 4, 2), floats(2, 2, 3, 2, 2, 1), floats(2)
    model, feeds = single_node(op_type, *arrays, **attributes)
    (y,) = ReferenceEvaluator(model).run(None, feeds)
    inputs = [f"{next(iter(feeds))}[?,2,?,?,?,?]"] * dynamic
    got = run(convert(write(tmp_path, model), tmp_path, target, inputs=inputs), feeds)
    assert_same(got, {model.graph.output[0].name: np.asarray(y)})
