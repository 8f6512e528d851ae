"""Interp, Resample and both forms of Interpolate, on the runtimes that read them."""

from itertools import product

import numpy as np
import pytest

import graphport
from tests.caffe import caffe_forks, caffe_models
from tests.old.old_runtimes import READERS, assert_runs, attributes, convert, layers
from tests.onnx.onnx_models import Fixed, floats, single_node, write
from tests.support.runtimes import run_onnx

X, LARGER = floats(1, 3, 6, 8), floats(2, 3, 12, 20)
RESAMPLE = "caffe.ResampleParameter."
LINEAR = [
    {"mode": "linear", "coordinate_transformation_mode": coordinates}
    for coordinates in ("align_corners", "asymmetric", "half_pixel", "pytorch_half_pixel")
]
ALIGNED, ASYMMETRIC, HALF_PIXEL, _ = LINEAR
NEAREST = [
    {"mode": "nearest", "coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    for coordinates, rounding in [
        ("asymmetric", "floor"),
        ("half_pixel", "round_prefer_ceil"),
        ("half_pixel", "round_prefer_floor"),
        ("align_corners", "round_prefer_ceil"),
        ("asymmetric", "ceil"),
    ]
]
FLOOR, CENTERS, *_ = NEAREST
CUBIC = {"mode": "cubic"}
# Floats are scales, and integers are sizes.
TARGETS = [(2.0, 2.0), (3.0, 2.0), (1.5, 1.5), (0.5, 0.5), (1.3, 0.7), (12, 16), (11, 5), (1, 9)]


def name(value):
    return "-".join(map(str, value.values() if isinstance(value, dict) else np.atleast_1d(value)))


def resize(kind, target, x=X):
    """A Resize of the spatial axes, whose input has no fixed shape."""
    by_scales = isinstance(target[0], float)
    given = [Fixed(target, np.float32)] if by_scales else [None, Fixed(target, np.int64)]
    axes = list(range(2, x.ndim))
    return single_node("Resize", x, None, *given, axes=axes, dynamic=True, **kind)[0]


def converted(model, folder, dialect, x=X, **options):
    return convert(write(folder, model), folder, dialect, inputs=[f"x0{list(x.shape)}"], **options)


def expected(model, x):
    return run_onnx(model.SerializeToString(), {"x0": x})


def check(runtimes, model, folder, dialect, x=X, reshaped=(), **options):
    """It matches onnxruntime as written, and after a reshape to each of `reshaped`."""
    path = converted(model, folder, dialect, x, **options)
    assert_runs(runtimes, path, dialect, {"x0": x}, expected(model, x))
    for other in reshaped:
        assert_runs(runtimes, path, dialect, {"x0": other}, expected(model, other), reshape=True)
    return path


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "target"), [*product([*LINEAR, *NEAREST], TARGETS)], ids=name)
def test_every_resize_is_exact(runtimes, tmp_path, dialect, kind, target):
    check(runtimes, resize(kind, target), tmp_path, dialect, reshaped=[X])


@pytest.mark.parametrize(
    ("kind", "scale", "type", "written"),
    [
        (ALIGNED, 2.0, "Interp", {"align_corners": "1", "factor": "2"}),
        (ASYMMETRIC, 3.0, "Interp", {"align_corners": "0", "factor": "3"}),
        (ALIGNED, 1.5, "Interp", {"zoom_factor": "3", "shrink_factor": "2"}),
        (ASYMMETRIC, 0.5, "Interp", {"zoom_factor": "1", "shrink_factor": "2"}),
        (HALF_PIXEL, 2.0, "Resample", {"type": RESAMPLE + "LINEAR", "factor": "2"}),
        (HALF_PIXEL, 0.5, "Resample", {"type": RESAMPLE + "LINEAR", "factor": "0.5"}),
        (FLOOR, 3.0, "Resample", {"type": RESAMPLE + "NEAREST", "factor": "3"}),
        (CENTERS, 0.5, "Resample", {"type": RESAMPLE + "NEAREST", "factor": "0.5"}),
    ],
    ids=name,
)
def test_a_factor_follows_a_reshape(runtimes, tmp_path, kind, scale, type, written):
    path = check(runtimes, resize(kind, (scale, scale)), tmp_path, "ir7", reshaped=[LARGER])
    assert attributes(path, type).items() >= written.items()


def test_interp_keeps_its_size_after_a_reshape(runtimes, tmp_path):
    path = check(runtimes, resize(ALIGNED, (11, 5)), tmp_path, "ir7", reshaped=[LARGER])
    written = {"align_corners": "1", "pad_beg": "0", "pad_end": "0", "height": "11", "width": "5"}
    assert attributes(path, "Interp") == written


def test_resample_is_given_its_size_as_an_input(runtimes, tmp_path):
    path = check(runtimes, resize(HALF_PIXEL, (11, 5)), tmp_path, "ir7", reshaped=[LARGER[:1]])
    assert len(layers(path, "Resample")[0].find("input")) == 2


@pytest.mark.parametrize(
    ("kind", "target"),
    [*product([ALIGNED, ASYMMETRIC, HALF_PIXEL], [(3.0, 2.0), (11, 5)]), (FLOOR, (2.0, 3.0))],
    ids=name,
)
def test_kept_shape_operators_feed_the_layer(runtimes, tmp_path, kind, target):
    model = resize(kind, target)
    path = check(runtimes, model, tmp_path, "ir7", reshaped=[LARGER], keep_shape_ops=True)
    (layer,) = layers(path, "Interp", "Resample")
    assert [dim.text for dim in layer.find("input")[1]] == ["4"]
    assert layers(path, "Shape") and not layers(path, "ShapeOf")


@pytest.mark.parametrize("dialect", ["opset1", "ir10"])
@pytest.mark.parametrize(
    ("kind", "target"),
    [(ALIGNED, (11, 5)), (ASYMMETRIC, (3.0, 2.0)), (FLOOR, (2.0, 3.0))],
    ids=name,
)
def test_interpolate_has_both_forms(runtimes, tmp_path, dialect, kind, target):
    model = resize(kind, target)
    path = check(runtimes, model, tmp_path, dialect, reshaped=[LARGER], keep_shape_ops=True)
    (layer,) = layers(path, "Interpolate")
    form = (layer.get("version"), len(layer.find("input")), layer.find("data").get("axes"))
    assert form == (("opset1", 2, "2,3") if dialect == "opset1" else ("opset4", 4, None))


@pytest.mark.parametrize("target", [(1.5, 1.5), (0.5, 0.5), (11, 5)], ids=name)
def test_other_rounding_than_resamples_is_gathered(runtimes, tmp_path, target):
    path = check(runtimes, resize(FLOOR, target), tmp_path, "ir7")
    assert (len(layers(path, "Gather")), layers(path, "Resample")) == (2, [])


@pytest.mark.parametrize(
    ("kind", "target", "dialect", "fitting", "misfitting"),
    [
        (FLOOR, (12, 16), "ir7", (4, 4), (5, 7)),
        (FLOOR, (12, 16), "opset1", (4, 4), (5, 7)),
        (HALF_PIXEL, (1.5, 1.5), "ir7", (4, 10), (5, 8)),
        (HALF_PIXEL, (1.25, 1.25), "ir10", (5, 7), (3, 8)),
    ],
    ids=name,
)
def test_a_reshape_that_would_spoil_a_resize_fails(
    runtimes, tmp_path, kind, target, dialect, fitting, misfitting
):
    model = resize(kind, target)
    path = converted(model, tmp_path, dialect, keep_shape_ops=True)
    for x in (X, floats(1, 3, *fitting)):
        assert_runs(runtimes, path, dialect, {"x0": x}, expected(model, x))
    for version in READERS[dialect]:
        with pytest.raises(RuntimeError, match="subject" if version == "2021.4" else "failed"):
            runtimes[version].run(path, {"x0": floats(1, 3, *misfitting)})


@pytest.mark.parametrize("kind", [FLOOR, HALF_PIXEL], ids=name)
def test_an_axis_that_keeps_its_size_is_resampled(runtimes, tmp_path, dialect, kind):
    x = floats(1, 2, 4, 3)
    check(runtimes, resize(kind, (2.0, 1.3), x), tmp_path, dialect, x)


@pytest.mark.parametrize("target", [(2.0, 2.0, 2.0), (12, 12, 30)], ids=name)
@pytest.mark.parametrize("keep_shape_ops", [False, True])
@pytest.mark.parametrize("kind", [FLOOR, HALF_PIXEL], ids=name)
def test_resample_takes_volumes(runtimes, tmp_path, kind, keep_shape_ops, target):
    volumes = floats(1, 2, 3, 4, 5), floats(1, 2, 4, 3, 6)
    model = resize(kind, target, volumes[0])
    reshaped = volumes[1:] * keep_shape_ops
    options = {"keep_shape_ops": keep_shape_ops}
    assert layers(
        check(runtimes, model, tmp_path, "ir7", volumes[0], reshaped, **options), "Resample"
    )


@pytest.mark.parametrize("kind", NEAREST, ids=name)
def test_rounding_errors_break_no_tie(runtimes, tmp_path, dialect, kind):
    x = floats(1, 1, 14, 26)
    check(runtimes, resize(kind, (19, 11), x), tmp_path, dialect, x)


@pytest.mark.parametrize("kind", [ALIGNED, FLOOR], ids=name)
@pytest.mark.parametrize("shape", [(1, 2, 5), (1, 2, 3, 4, 5)], ids=name)
def test_other_ranks_are_exact(runtimes, tmp_path, dialect, kind, shape):
    x = floats(*shape)
    check(runtimes, resize(kind, (2.0,) * (x.ndim - 2), x), tmp_path, dialect, x)


@pytest.mark.parametrize(("mode", "type"), [("nearest", "Resample"), ("linear", "Interp")])
@pytest.mark.parametrize("opset", [1, 7, 9])
def test_onnx_upsample(runtimes, tmp_path, opset, mode, type):
    scales, common = [1.0, 1.0, 2.0, 2.0], {"opset": opset, "dynamic": True, "mode": mode}
    newest, _ = single_node("Upsample", X, Fixed(scales, np.float32), **common | {"opset": 9})
    given = {"scales": scales} if opset == 7 else {"height_scale": 2.0, "width_scale": 2.0}
    model = newest if opset == 9 else single_node("Upsample", X, **common, **given)[0]
    path = converted(model, tmp_path, "ir7")
    assert attributes(path, type)["factor"] == "2"
    for x in (X, LARGER):  # onnxruntime has no Upsample 1.
        assert_runs(runtimes, path, "ir7", {"x0": x}, expected(newest, x))


@pytest.mark.parametrize("keep_shape_ops", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {"height": 10, "width": 3},
        {"zoom_factor": 3},
        {"shrink_factor": 2},
        {"shrink_factor": 4, "zoom_factor": 3},
        {"zoom_factor": 2, "pad_beg": -1, "pad_end": -2},
        {"height": 4, "width": 6, "pad_beg": -2},
    ],
    ids=name,
)
def test_caffe_interp(runtimes, tmp_path, settings, keep_shape_ops):
    fields = " ".join(f"{key}: {value}" for key, value in settings.items())
    text = caffe_models.single_layer("Interp", f"interp_param {{ {fields} }}", {"x": X})
    source = caffe_models.write(tmp_path, text)
    path = convert(source, tmp_path, "ir7", keep_shape_ops=keep_shape_ops)
    for x in (X, LARGER)[: 1 + keep_shape_ops]:
        assert_runs(runtimes, path, "ir7", {"x": x}, {"y": caffe_forks.interp(x, **settings)})
    assert len(layers(path, "Crop")) == ("pad_beg" in settings)
    assert all(layer.find("data").get("pad_beg") == "0" for layer in layers(path, "Interp"))


@pytest.mark.parametrize("type", ["NEAREST", "LINEAR"])
def test_caffe_resample_keeps_its_factor(runtimes, tmp_path, type):
    fields = f"resample_param {{ type: {type} factor: 2 }}"
    source = caffe_models.write(tmp_path, caffe_models.single_layer("Resample", fields, {"x": X}))
    path = convert(source, tmp_path, "ir7")
    for x in (X, LARGER):
        y = caffe_forks.resample(x, type=type, factor=2)
        assert_runs(runtimes, path, "ir7", {"x": x}, {"y": y})


def test_cubic_is_exact_unless_resample_is_asked_for(runtimes, tmp_path, dialect):
    assert not layers(check(runtimes, resize(CUBIC, (11, 5)), tmp_path, dialect), "Resample")


def test_cubic_resample_comes_with_a_warning(tmp_path):
    source = write(tmp_path, resize(CUBIC, (2.0, 2.0)))
    options = {"inputs": ["x0[1,3,6,8]"], "ir_cubic_area": True}
    report = graphport.convert(source, tmp_path / "m.xml", to="ir7", **options)
    assert attributes(report.files[0], "Resample")["type"] == RESAMPLE + "CUBIC"
    (warning,) = report.warnings
    assert "'subject'" in warning and "refuse or miscompute" in warning
