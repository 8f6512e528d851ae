"""What Caffe's memory does to a network, where no converted model can do the same."""

from functools import partial

import numpy as np
import pytest

import graphport
from tests.caffe.caffe_models import assert_computes, floats, recorded, single_layer, write
from tests.support.runtimes import convert, openvino_core, run

X = {"x": floats(1, 2, 4, 4)}
MARKS = """layer {{ name: "fill" type: "DummyData" top: "marks"
    dummy_data_param {{ shape {{ dim: [5, 2] }} data_filler {{ value: {} }} }} }}"""


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("Eltwise", 'bottom: "x"'),
        ("Pooling", "pooling_param { kernel_size: 3 pad: 1 }"),
        ("LRN", ""),
        ("Convolution", "convolution_param { num_output: 2 kernel_size: 1 bias_term: false }"),
    ],
)
def test_a_layer_that_spoils_its_own_bottom_is_refused(tmp_path, kind, fields):
    text = single_layer("TanH", "", X)
    text += f'layer {{ name: "next" type: "{kind}" bottom: "y" top: "y" {fields} }}'
    weights = {"next": [floats(2, 2, 1, 1)]} if kind == "Convolution" else None
    with pytest.raises(graphport.Error, match="cannot compute it in place") as raised:
        graphport.load(write(tmp_path, text, weights))
    assert "'next'" in str(raised.value)


def test_overwriting_a_blob_that_is_filled_once_is_refused(tmp_path):
    text = single_layer("TanH", "", X) + MARKS.format(1)
    text += """layer { type: "Flatten" bottom: "marks" top: "view" }
               layer { type: "Exp" bottom: "view" top: "view" }"""
    with pytest.raises(graphport.Error, match="each run changes the next"):
        graphport.load(write(tmp_path, text))


@pytest.mark.parametrize("name", ["LSTM", "RNN"])
def test_a_run_that_continues_an_earlier_one_stops(tmp_path, target, name):
    case = recorded()[name]
    converted = convert(write(tmp_path, case.prototxt, case.caffemodel), tmp_path, target)
    marks = case.feeds["marks"].copy()
    marks[0, 1] = 1
    # Not `run`'s settings: held to one thread, OpenVINO 2026 reports no error at all.
    model = openvino_core().compile_model(converted, "CPU") if target == "ir11" else None
    function = model or partial(run, converted)
    function(case.feeds)
    with pytest.raises(Exception, match=r"make_y .*: set the first marks to 0"):
        function(case.feeds | {"marks": marks})


def test_the_guard_can_be_left_out(tmp_path):
    case = recorded()["LSTM"]
    path = write(tmp_path, case.prototxt, case.caffemodel)
    assert_computes(path, "onnx", case.feeds, case.outputs, disable=["guard-sequence-starts"])


def test_constant_marks_are_checked_at_once(tmp_path):
    case = recorded()["LSTM"]
    declared, *others = case.prototxt.splitlines()
    assert declared.startswith('input: "marks"')

    def with_marks(value):
        return write(tmp_path, "\n".join([MARKS.format(value), *others]), case.caffemodel)

    x = {"x": case.feeds["x"]}
    y = run(convert(with_marks(0), tmp_path, "onnx"), x)["y"]
    np.testing.assert_allclose(y[0], case.outputs["y"][0], atol=1e-6)
    with pytest.raises(graphport.UnsupportedError, match=r"'make_y.*state of the run before"):
        convert(with_marks(1), tmp_path, "onnx")
