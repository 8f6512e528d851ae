"""Every standard layer, against the values that real Caffe gave."""

import runpy

import numpy as np
import pytest

from tests.caffe.caffe_models import (
    VALUES,
    assert_computes,
    floats,
    open_sizes,
    recorded,
    single_layer,
    write,
)
from tests.support.runtimes import assert_same, convert, openvino_core, quick_on_ir, run_ir

CASES = recorded()
# What `caffe.layer_type_list()` gives, without the layers that only read data or score results.
INFERENCE_LAYERS = """
    AbsVal ArgMax BNLL BatchNorm BatchReindex Bias Concat Convolution Crop Deconvolution Dropout
    DummyData ELU Eltwise Embed Exp Filter Flatten Im2col InnerProduct Input LRN LSTM LSTMUnit Log
    MVN PReLU Parameter Pooling Power RNN ReLU Reduction Reshape SPP Scale Sigmoid Silence Slice
    Softmax Split TanH Threshold Tile
"""
# Their results follow from sizes, so they must also be right when those are only known later.
SIZED = (
    "ArgMax",
    "Crop",
    "Flatten",
    "LRN",
    "LSTM",
    "MVN",
    "Pooling",
    "RNN",
    "Reshape",
    "SPP",
    "Slice",
)
SIZED_CASES = [name for name in CASES if name.partition("-")[0] in SIZED]


def test_values_are_those_of_the_present_networks():
    networks = runpy.run_path(VALUES.with_name("networks.py"))["NETWORKS"]
    assert {name: case.prototxt for name, case in CASES.items()} == networks
    assert set(INFERENCE_LAYERS.split()) <= networks.keys()


@pytest.mark.parametrize("name", CASES)
@quick_on_ir
def test_matches_caffe(tmp_path, target, name):
    case = CASES[name]
    assert_computes(
        write(tmp_path, case.prototxt, case.caffemodel), target, case.feeds, case.outputs
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", [*SIZED_CASES, "Convolution-overhang", "Convolution-4d"])
def test_matches_caffe_with_dynamic_sizes(tmp_path, target, name):
    case = CASES[name]
    path = write(tmp_path, case.prototxt, case.caffemodel)
    inputs = open_sizes(case.feeds, (0, 1) if "marks" in case.feeds else (0, 2, 3))
    assert_computes(path, target, case.feeds, case.outputs, inputs=inputs)


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in SIZED_CASES if CASES[n].feeds.keys() <= {"x", "ties"}])
def test_follows_a_resize_with_kept_shape_operators(tmp_path, name):
    case = CASES[name]
    ((blob, array),) = case.feeds.items()
    other = f"{blob}{[3, *array.shape[1:2], 27, 33][: array.ndim]}"
    path = write(tmp_path, case.prototxt, case.caffemodel)
    written = convert(path, tmp_path, "ir11", inputs=other, keep_shape_ops=True)
    model = openvino_core().read_model(written)
    model.reshape(list(array.shape))
    assert_same(run_ir(model, case.feeds), case.outputs)


@pytest.mark.parametrize("flag", ["round_mode: FLOOR", "ceil_mode: false", "torch_pooling: true"])
@pytest.mark.parametrize("name", ["Pooling", "Pooling-average", "Pooling-padded-average"])
def test_rounding_down_drops_the_last_windows(tmp_path, target, name, flag):
    case = CASES[name]
    size = 5 if "padded" in name else 4
    assert case.outputs["y"].shape[2:] == (size + 1, size + 1)
    path = write(tmp_path, case.prototxt.replace("stride: 2", f"stride: 2 {flag}"))
    assert_computes(path, target, case.feeds, {"y": case.outputs["y"][:, :, :size, :size]})


def test_stochastic_pooling_weights_each_value_by_its_share(tmp_path, target):
    # Caffe has this only on a GPU, so the values follow its kernel's formula.
    x = np.maximum(floats(1, 3, 4, 6), 0)
    x[0, 0] = 0
    fields = "pooling_param { pool: STOCHASTIC kernel_size: 2 stride: 2 }"
    cells = x.reshape(1, 3, 2, 2, 3, 2)
    y = (cells**2).sum((3, 5)) / (cells.sum((3, 5)) + np.finfo(np.float32).tiny)
    path = write(tmp_path, single_layer("Pooling", fields, {"x": x}))
    assert_computes(path, target, {"x": x}, {"y": y})


def test_a_convolution_needs_no_spatial_axes(tmp_path, target):
    x, weights, bias = floats(2, 4), floats(3, 4), floats(3)
    fields = "convolution_param { num_output: 3 kernel_size: 1 stride: 1 pad: 0 }"
    path = write(tmp_path, single_layer("Convolution", fields, {"x": x}), {"it": [weights, bias]})
    assert_computes(path, target, {"x": x}, {"y": x @ weights.T + bias})
