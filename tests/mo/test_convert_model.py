"""`convert_model` takes the Python values that mo's does."""

import sys
from pathlib import Path

import numpy as np
import openvino as ov
import pytest

import graphport
from graphport_mo import InputCutInfo, LayoutMap, convert_model
from tests.mo.mo_lines import describe, first, planes
from tests.onnx.onnx_models import floats
from tests.support.runtimes import run_ir


@pytest.fixture(autouse=True)
def reference(models):
    return models("onnx")


def test_it_returns_an_uncompressed_model_and_writes_nothing(reference, capsys):
    before, feeds = sorted(Path().iterdir()), {"image": floats(1, 3, 8, 8)}
    model = convert_model(Path("net.onnx"), share_weights=False, extensions=None, transform="")
    assert isinstance(model, ov.Model)
    (expected,) = reference("net.onnx", feeds, ["scores"])
    np.testing.assert_allclose(run_ir(model, feeds)["scores"], expected, atol=1e-5)
    assert sorted(Path().iterdir()) == before
    assert capsys.readouterr() == ("", "")


def test_it_writes_ir_into_an_output_dir(tmp_path):
    model = convert_model("net.onnx", output_dir=tmp_path, model_name="x", compress_to_fp16=True)
    assert model.friendly_name == "x"
    assert 'element_type="f16"' in (tmp_path / "x.xml").read_text()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"input_shape": [2, 3, -1, 9]}, "image[2,3,?,9]"),
        ({"input_shape": np.array([2, 3, 9, 9])}, "image[2,3,9,9]"),
        ({"input_shape": ov.Shape([2, 3, 9, 9])}, "image[2,3,9,9]"),
        ({"input_shape": [ov.PartialShape("[?,3,4..9,9]")]}, "image[?,3,4..9,9]"),
        ({"input_shape": (ov.Dimension(1, 4), 3, 9, 9)}, "image[1..4,3,9,9]"),
        ({"input": [2, 3, 9, 9]}, "image[2,3,9,9]"),
        ({"input": ([2, 3, 9, 9], np.float16)}, "image[2,3,9,9]{f16}"),
        ({"input": ("image", ov.Type.u8, (2, 3, 9, 9))}, "image[2,3,9,9]{u8}"),
        ({"input": [("image", np.dtype("uint8"))]}, "image[1,3,8,8]{u8}"),
        ({"input": ["image{u8}[2,3,9,9]"]}, "image[2,3,9,9]{u8}"),
        ({"input": InputCutInfo("0:conv", [2, 3, 9, 9])}, "image[2,3,9,9]"),
        ({"batch": 5}, "image[5,3,8,8]"),
    ],
)
def test_shapes_and_types(flags, expected):
    assert describe(
        convert_model("open.onnx" if "input_shape" in flags else "net.onnx", **flags)
    ).startswith(f"{expected} ->")


@pytest.mark.parametrize(
    "flags",
    [
        {"layout": LayoutMap("nchw", ov.Layout("nhwc")), "mean_values": [1, 2, 3]},
        {"layout": {"image": LayoutMap("nchw", "nhwc")}, "mean_values": {"image": (1, 2, 3)}},
        {"layout": ["[n,c,...]->[n,...,c]"], "mean_values": [np.float32([1, 2, 3])]},
        {"layout": "[n,c,h,w]->[n,h,w,c]", "mean_values": "image(1, 2, 3)"},
        {"layout": "image[batch,channels,h,w]->[n,h,w,c]", "mean_values": "[1 2 3]"},
        {
            "source_layout": {"image": ov.Layout("nchw")},
            "target_layout": ov.Layout("nhwc"),
            "mean_values": np.array([1, 2, 3]),
        },
    ],
)
def test_layouts_and_means(flags, reference):
    model, x = convert_model("net.onnx", output=["dense"], scale="2", **flags), floats(1, 8, 8, 3)
    (expected,) = reference("net.onnx", {"image": (first(x) - planes(1, 2, 3)) / 2}, ["scores"])
    np.testing.assert_allclose(run_ir(model, {"image": x})["scores"], expected, atol=1e-5)


def test_values_freeze_inputs():
    frozen = {"training": False, "size": np.int64([4, 1]), "rate": 0}
    model = convert_model(
        "switch.onnx", input=[InputCutInfo(n, value=v) for n, v in frozen.items()]
    )
    np.testing.assert_array_equal(run_ir(model, {"x": floats(1, 4)})["y"], np.zeros((4, 1)))


def test_warnings_are_pythons():
    with pytest.warns(UserWarning, match="--target_layout moves no axis"):
        convert_model("net.onnx", target_layout="nhwc")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ({"input_model": object()}, "which no frontend takes"),
        ({"extensions": ["custom.so"]}, "--plugin"),
        ({"example_input": np.zeros(3)}, "Export the model"),
        ({"mean_value": [1]}, "Did you mean 'mean_values'"),
        ({"input": ("a", "b")}, "a tuple for each"),
        ({"input": ("image", 2.5)}, "not a name, a shape or a type"),
        ({"input_shape": [1, 3, 8.5, 8]}, "is not a shape"),
        ({"mean_values": {"image": "red"}}, "--mean_values cannot take"),
        ({"batch": 0}, "--batch cannot take 0"),
        ({"data_type": "INT8"}, "--data_type cannot take"),
    ],
)
def test_bad_arguments_are_named(flags, words):
    with pytest.raises(graphport.UsageError, match=words):
        convert_model(**{"input_model": "net.onnx", **flags})


def test_only_the_function_needs_openvino(mo, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino", None)
    with pytest.raises(graphport.PluginError, match="pip install openvino"):
        convert_model("net.onnx")
    assert mo("-m net.onnx").returncode == 0


def test_a_switch_takes_the_flags_text(tmp_path):
    plain = convert_model("net.onnx")
    flags = {"compress_to_fp16": "False", "reverse_input_channels": "no"}
    model = convert_model("net.onnx", output_dir=tmp_path, **flags)
    assert 'element_type="f16"' not in (tmp_path / "net.xml").read_text()
    feeds = {"image": floats(1, 3, 8, 8)}
    np.testing.assert_array_equal(run_ir(model, feeds)["scores"], run_ir(plain, feeds)["scores"])


@pytest.mark.parametrize(
    "flags",
    [
        {"static_shape": "never"},
        {"scale": True},
        {"input": {"image": [1, 3, 8, 8]}},
        {"output": {"scores": "renamed"}},
        {"output_dir": 5},
    ],
    ids=str,
)
def test_a_value_of_the_wrong_type_is_refused(flags):
    with pytest.raises(graphport.UsageError, match=f"--{next(iter(flags))}"):
        convert_model("net.onnx", **flags)


def test_the_model_does_not_come_from_files_that_another_run_may_replace(tmp_path, monkeypatch):
    feeds, save = {"image": floats(1, 3, 8, 8)}, graphport.save
    expected = run_ir(convert_model("net.onnx"), feeds)["scores"]

    def overtaken(*arguments, **options):
        report = save(*arguments, **options)
        weights = tmp_path / "net.bin"
        weights.write_bytes(bytes(weights.stat().st_size))
        return report

    monkeypatch.setattr(graphport, "save", overtaken)
    model = convert_model("net.onnx", output_dir=tmp_path)
    np.testing.assert_array_equal(run_ir(model, feeds)["scores"], expected)
