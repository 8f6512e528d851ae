"""--mean, --scale, --reverse-channels and --layout, against onnxruntime on NumPy's results."""

from collections import Counter

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import floats, parse, write
from tests.support.commands import assert_clean_failure, graphport_command
from tests.support.runtimes import SUFFIXES, assert_same, convert, run, run_onnx
from tests.transforms.image_models import channels_last, classifier, pixels, two_images

MEAN, SCALE = np.float32([123, 117, 104]), np.float32([58, 57, 50])


def source_gives(model, **feeds):
    arrays = {name: np.ascontiguousarray(array, np.float32) for name, array in feeds.items()}
    return run_onnx(model.SerializeToString(), arrays)


def first(values):
    return values.reshape(3, 1, 1)


@pytest.mark.parametrize("pads", [0, 1])
def test_channels_are_reversed_before_the_mean_and_the_scale(pads, tmp_path, target):
    model, x = classifier(pads=pads), pixels(1, 3, 6, 6)
    options = {"mean": MEAN, "scale": list(SCALE), "reverse_channels": True}
    converted = convert(write(tmp_path, model), tmp_path, target, **options)
    expected = source_gives(model, x=(x[:, ::-1] - first(MEAN)) / first(SCALE))
    assert_same(run(converted, {"x": x}), expected)


def test_the_channels_are_found_behind_a_transpose_though_sizes_are_equal(tmp_path, target):
    model, x = channels_last(), pixels(1, 3, 3, 3)
    converted = convert(write(tmp_path, model), tmp_path, target, mean=MEAN, reverse_channels=True)
    assert_same(run(converted, {"x": x}), source_gives(model, x=x[..., ::-1] - MEAN))


@pytest.mark.parametrize(
    "layout", ["nhwc->nchw", "[N,H,W,C] -> [N,C,H,W]", "n...c->nc...", "???c->?c??"]
)
def test_new_layouts_cancel_the_models_own_transposes(layout, tmp_path, target):
    model, x = channels_last(), pixels(1, 3, 3, 3)
    options = {"layout": {"x": layout, "y": layout}, "mean": MEAN}
    report = graphport.convert(write(tmp_path, model), tmp_path / f"m{SUFFIXES[target]}", **options)
    expected = source_gives(model, x=x.transpose(0, 2, 3, 1) - MEAN)["y"].transpose(0, 3, 1, 2)
    assert_same(run(report.files[0], {"x": x}), {"y": expected})
    assert "Transpose" not in report.after.operators


def test_bytes_in_another_layout_with_open_sizes(tmp_path, target):
    model = parse(
        "(float[N,3,H,W] x) => (float[N,2,H,W] y) { y = Conv(x, w) }", w=floats(2, 3, 1, 1)
    )
    options = {"inputs": ["x{u8}"], "layout": "nchw->nhwc", "mean": 127.5, "scale": "127.5"}
    source, x = write(tmp_path, model), pixels(2, 4, 5, 3).astype(np.uint8)
    assert str(graphport.load(source, **options).input_types["x"]) == "u8[N,H,W,3]"
    expected = source_gives(model, x=x.transpose(0, 3, 1, 2) / 127.5 - 1)
    assert_same(run(convert(source, tmp_path, target, **options), {"x": x}), expected)


@pytest.mark.parametrize("reversing", [{"reverse_channels": True}, {"reverse_channels_of": "left"}])
def test_each_input_has_its_own_settings(reversing, tmp_path, target):
    model = two_images()
    feeds = {"left": pixels(1, 3, 4, 4), "right": floats(1, 3, 4, 4), "depth": pixels(1, 1, 4, 4)}
    options = {"mean": ["left=123,117,104", "depth = 5"], "scale": {"right": SCALE}}
    converted = convert(write(tmp_path, model), tmp_path, target, **options, **reversing)
    right = feeds["right"][:, :: -1 if "reverse_channels" in reversing else 1] / first(SCALE)
    left = feeds["left"][:, ::-1] - first(MEAN)
    expected = source_gives(model, left=left, right=right, depth=feeds["depth"] - 5)
    assert_same(run(converted, feeds), expected)


@pytest.mark.parametrize(
    "text", ["1,2.5,-3", " [1, 2.5, -3] ", "(1,2.5,-3)", "1 2.5 -3", "x=+1,25e-1,-3.,"]
)
def test_spellings_of_values(text, tmp_path):
    model = parse("(float[1,3] x) => (float[1,3] y) { y = Identity(x) }")
    graph = graphport.load(write(tmp_path, model), mean=text)
    assert graphport.evaluate(graph, [np.zeros((1, 3), np.float32)])[0].tolist() == [[-1, -2.5, 3]]


UNTOLD = "(float[1,3,3,3] x) => (float[1,3,3,3] y) { y = Relu(x) }"


@pytest.mark.parametrize("options", [{"mean": MEAN}, {"reverse_channels": True}])
def test_an_uncertain_channel_axis_is_asked_for(options, tmp_path):
    source, x = write(tmp_path, parse(UNTOLD)), pixels(1, 3, 3, 3)
    with pytest.raises(graphport.Error, match="--layout 'x=nchw'"):
        graphport.load(source, **options)
    (got,) = graphport.evaluate(graphport.load(source, layout="nhcw", **options), [x])
    expected = np.maximum(x - MEAN[:, None], 0) if "mean" in options else x[:, :, ::-1]
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (classifier, {"mean": "0,5"}, "has 2 values.*3 on its channel axis"),
        (classifier, {"mean": "1,,2"}, "cannot take"),
        (classifier, {"mean": "1;2;3"}, "cannot take"),
        (classifier, {"mean": "[1,2,3"}, "cannot take"),
        (classifier, {"mean": "x[1,2,3]"}, r"--mean \[NAME=\]VALUES"),
        (classifier, {"mean": "nan"}, "cannot take"),
        (classifier, {"scale": "1,0,1"}, "cannot be 0"),
        (classifier, {"mean": ["1", "x=2"]}, "twice for 'x'"),
        (classifier, {"mean": "image=1"}, "names 'image', which is not an input"),
        (classifier, {"layout": "nhwc-"}, "in quotes"),
        (classifier, {"layout": "nchw->nhw"}, "different axes"),
        (classifier, {"layout": "nchh"}, "'h' twice"),
        (classifier, {"layout": "chw"}, "does not fit 'x'"),
        (classifier, {"layout": "nhwc", "reverse_channels": True}, "no input with three channels"),
        (two_images, {"mean": 1}, "does not say which input"),
        (
            lambda: parse("(uint8[3] x) => (float[3] y) { y = Cast<to=1>(x) }"),
            {"mean": 1},
            "need floats",
        ),
    ],
)
def test_refusals(model, options, message, tmp_path):
    with pytest.raises(graphport.Error, match=message):
        graphport.load(write(tmp_path, model()), **options)


def test_a_malformed_flag_is_wrong_usage(tmp_path):
    source = write(tmp_path, classifier())
    done = graphport_command("convert", source, "-o", tmp_path / "m.xml", "--scale", "1/255")
    assert_clean_failure(done, "--scale", "1/255", status=2)


DENSE = "(float[N,3] x) => (float[N,2] y) { y = MatMul(x, w) }"


@pytest.mark.parametrize(
    ("model", "layout", "left"),
    [
        (classifier(), "nchw", {}),
        (classifier(), "nchw->nhwc", {"Transpose": 1}),
        (classifier(pads=1), "nchw", {"Add": 1}),
        (channels_last(), "nhwc", {}),
        (parse(DENSE, w=floats(3, 2)), "nc", {}),
    ],
)
def test_the_steps_are_folded_into_the_weights(model, layout, left, tmp_path):
    def operators(**options):
        graph = graphport.load(write(tmp_path, model), **options)
        graphport.optimize(graph)
        names = [node.op.type_name for node in graph.nodes() if node.in_ports]
        return Counter("MatMul" if name == "Gemm" else name for name in names)

    added = operators(layout=layout, mean=MEAN, scale=SCALE, reverse_channels=True) - operators()
    assert added == left
