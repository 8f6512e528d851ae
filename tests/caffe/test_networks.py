"""Which layers, inputs and fields of a prototxt make up the converted model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Context, extractor, extractors_in, hookimpl
from graphport.text_format import Message
from tests.caffe.caffe_models import assert_computes, floats, single_layer, write

X = floats(2, 3, 4, 4)
TRAIN_VAL = """
    layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TRAIN }
            transform_param { mirror: true } data_param { source: "train" batch_size: 64 } }
    layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TEST }
            transform_param { mean_value: 104 } data_param { source: "test" backend: LMDB } }
    layer { name: "noise" type: "Jitter" bottom: "data" top: "data" include { phase: TRAIN } }
    layer { name: "score" type: "TanH" bottom: "data" top: "score" }
    layer { name: "drop" type: "Dropout" bottom: "score" top: "score" }
    layer { name: "moved" type: "Power" bottom: "label" top: "moved" power_param { shift: -1 } }
    layer { name: "accuracy" type: "Accuracy" bottom: "score" bottom: "moved" top: "accuracy"
            include { phase: TEST } }
    layer { name: "loss" type: "SoftmaxWithLoss" bottom: "score" bottom: "moved" top: "loss" }
"""


def interface(path, **options):
    graph = graphport.load(path, **options)
    return {n: str(t) for n, t in graph.input_types.items()}, list(graph.output_types)


def test_a_train_val_file_converts_as_its_test_network(tmp_path, target):
    path = write(tmp_path, TRAIN_VAL)
    assert_computes(path, target, {"data": X}, {"score": np.tanh(X)}, inputs="data[2,3,4,4]")


def test_what_is_left_out_of_it_is_told(tmp_path):
    graph = graphport.load(write(tmp_path, TRAIN_VAL), inputs="data[?,3,4,4]")
    assert list(graph.input_types) == ["data"]
    mean, scoring = graph.warnings
    assert "--mean" in mean
    assert "left out layer 'accuracy'" in scoring


def test_it_asks_for_the_shape_that_it_lacks(tmp_path):
    text = TRAIN_VAL.replace('"TanH"', '"Pooling" pooling_param { kernel_size: 2 }')
    with pytest.raises(graphport.Error, match="--input"):
        graphport.load(write(tmp_path, text))


def test_a_label_is_an_input_only_on_request(tmp_path):
    path = write(tmp_path, TRAIN_VAL)
    with pytest.raises(graphport.Error, match="no output depends on --input 'label'"):
        graphport.load(path, inputs=["data[2,3]", "label[2]"])
    with pytest.raises(graphport.Error, match=r"(?s)it is a label.*--input"):
        graphport.load(path, outputs=["moved"])
    assert interface(path, inputs="label[2]", outputs=["moved"]) == ({"label": "f32[2]"}, ["moved"])


@pytest.mark.parametrize(
    ("declaration", "expected"),
    [
        ("input: 'x' input_dim: 2 input_dim: 3 input_dim: 4 input_dim: 5", "f32[2,3,4,5]"),
        ("input: 'x' input_shape: { dim: 2 dim: 3 }", "f32[2,3]"),
        ("input: 'x' input_shape { dim: -1 dim: 3 dim: 0 }", "f32[?,3,?]"),
        ("layer { type: 'Input' top: 'x' input_param { shape: { dim: 7 } } }", "f32[7]"),
        (
            "layer { type: 'MemoryData' top: 'x' top: 'label' "
            "memory_data_param { batch_size: 2 channels: 3 height: 4 width: 5 } }",
            "f32[2,3,4,5]",
        ),
        (
            "layer { type: 'DummyData' top: 'x' dummy_data_param { shape { dim: 2 dim: 3 } } }",
            "f32[2,3]",
        ),
    ],
)
def test_ways_to_declare_an_input(tmp_path, declaration, expected):
    path = write(tmp_path, declaration + " layer { type: 'TanH' bottom: 'x' top: 'y' }")
    assert interface(path) == ({"x": expected}, ["y"])


@pytest.mark.parametrize(("name", "steps"), [("y", 3), ("y/it", 1), ("it", 1), ("second", 2)])
def test_a_blob_names_its_last_value_and_a_layer_its_own(tmp_path, name, steps):
    text = single_layer("TanH", "", {"x": X})
    text += "layer { name: 'second' type: 'TanH' bottom: 'y' top: 'y' }"
    text += "layer { name: 'third' type: 'TanH' bottom: 'y' top: 'y' }"
    y = X
    for _ in range(steps):
        y = np.tanh(y)
    tensor = name if name.startswith("y") else f"y/{name}"
    assert_computes(write(tmp_path, text), "onnx", {"x": X}, {tensor: y}, outputs=[name])


def test_fields_for_training_are_ignored(tmp_path):
    fields = """param { lr_mult: 2 } propagate_down: false loss_weight: 0 phase: TRAIN
                backward_type: FLOAT16 relu_param { engine: CUDNN slope_filler { value: 1 } }"""
    text = "force_backward: true global_grad_scale: 100 " + single_layer("ReLU", fields, {"x": X})
    assert_computes(write(tmp_path, text), "onnx", {"x": X}, {"y": X.clip(0)})


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("ReLU", "relu_param { ceiling: 6 }", "'ceiling': node 'it'"),
        ("ReLU", "quantization_param { bits: 8 }", "'quantization_param': node 'it'"),
        ("ReLU", "negative_slope_2: 1", "'negative_slope_2': node 'it'"),
        ("Upsample", "upsample_param { scale: 1 stride: 2 }", "'stride': node 'it'"),
        ("ReLU", "relu_param { negative_slope: 'a' }", "'negative_slope' is 'a'"),
        ("Pooling", "pooling_param { pool: MIN kernel_size: 2 }", "'pool' is 'MIN'"),
        ("Dropout", "phase: TRAIN", "at random"),
        ("Pooling", "phase: TRAIN pooling_param { pool: STOCHASTIC kernel_size: 2 }", "at random"),
    ],
)
def test_no_other_field_is_dropped(tmp_path, kind, fields, words):
    with pytest.raises(graphport.Error, match=words):
        graphport.load(write(tmp_path, single_layer(kind, fields, {"x": X})))


@pytest.mark.parametrize(
    ("fields", "factor"), [("upsample_param { scale: 4 }", 4), ("upsample_param { }", 2), ("", 2)]
)
def test_a_forks_layer_reads_only_its_own_block(tmp_path, fields, factor):
    text = single_layer("Upsample", "power_param { scale: 3 } " + fields, {"x": X})
    y = X.repeat(factor, 2).repeat(factor, 3)
    assert_computes(write(tmp_path, text), "onnx", {"x": X}, {"y": y})


def test_the_blocks_of_a_plugins_layer_are_not_merged(tmp_path):
    fields = "gain_param { factor: 0.5 extra { } } other_param { negate: true }"
    path = write(tmp_path, single_layer("Gain", fields, {"x": X}), {"it": [floats(4)]})
    with pytest.raises(graphport.Error, match="'other_param': node 'it'"):
        graphport.load(path, plugins=[GainPlugin()])


def test_the_manuals_plugin_works(tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "caffe.md").read_text(encoding="utf-8")
    (plugin := tmp_path / "gain.py").write_text(manual.split("```python")[1].split("```")[0])
    text = single_layer("Gain", "gain_param { factor: 0.5 }", {"x": X})
    path, y = write(tmp_path, text, {"it": [floats(3)]}), X / 2 + floats(3).reshape(3, 1, 1)
    assert_computes(path, "ir11", {"x": X}, {"y": y}, plugins=[plugin])


@extractor("Gain")
def gain(b, x, *, blobs, factor: Sequence[float], extra: Message, negate: bool = False):
    (shift,) = blobs.take(b, x.dims[3:])
    scale = sum(factor) * extra.one("times", 1) * (-1 if negate else 1)
    return b.add(ops.Add(), b.add(ops.Multiply(), x, scale), shift)


class GainPlugin:
    @hookimpl
    def graphport_extractors(self, frontend):
        return extractors_in(gain) if frontend == "caffe" else None


@pytest.mark.parametrize(("block", "kind"), [("layer", "'Gain'"), ("layers", "GAIN")])
def test_an_unknown_layer_is_named_or_cut_off_or_left_to_a_plugin(tmp_path, block, kind):
    relu = "'ReLU'" if block == "layer" else "RELU"
    text = f"""input: 'x' input_shape {{ dim: {list(X.shape)} }}
        {block} {{ name: 'a' type: {relu} bottom: 'x' top: 'a' }}
        {block} {{ name: 'g' type: {kind} bottom: 'a' top: 'g'
                   gain_param {{ factor: 0.5 negate: 1 extra {{ times: 3 }} }} }}
        {block} {{ name: 'y' type: {relu} bottom: 'g' top: 'y' }}"""
    path = write(tmp_path, text, {"g": [shift := floats(4)]})
    with pytest.raises(graphport.UnsupportedError, match=r"(?i)gain: node 'g'"):
        graphport.load(path)
    attributes = Context().read(path).nodes[1].attributes
    assert repr(attributes.pop("blobs")) == "<weights: blobs.take(b, [4])>"
    assert attributes == {"factor": 0.5, "negate": 1, "extra": {"times": [3]}}
    assert_computes(path, "onnx", {"x": X}, {"a": X.clip(0)}, outputs=["a"])
    expected = {"y": (X.clip(0) * -1.5 + shift).clip(0)}
    assert_computes(path, "onnx", {"x": X}, expected, plugins=[GainPlugin()])


def test_an_input_may_be_named_by_its_layer(tmp_path):
    text = """layer { name: "feed" type: "Input" top: "x" input_param { shape { dim: 1 dim: 2 } } }
    layer { name: "relu" type: "ReLU" bottom: "x" top: "y" }"""
    graph = graphport.load(write(tmp_path, text), inputs="feed[3,2]")
    assert graph.input_types["x"].shape == (3, 2)
