"""Ways in which other converters have failed on ONNX models.

Those about external data and large files are in test_files.py, and about If in test_branches.py.
"""

import math
from fractions import Fraction

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import Fixed, assert_converts, floats, parse, single_node, write
from tests.support.runtimes import assert_same, convert, quick_on_ir, run

HALF = Fraction(1, 2)
ROUNDINGS = {
    "round_prefer_ceil": lambda place: math.floor(place + HALF),
    "round_prefer_floor": lambda place: math.ceil(place - HALF),
    "floor": math.floor,
    "ceil": math.ceil,
}


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("rounding", ROUNDINGS)
@pytest.mark.parametrize(("old", "new"), [(20, 6), (14, 3), (6, 9), (8, 4)])
@quick_on_ir
def test_resize_breaks_ties_as_defined(old, new, rounding, dynamic, target, tmp_path):
    ramp, sizes = np.arange(old, dtype=np.float32).reshape(1, 1, 1, -1), Fixed([1, 1, 1, new])
    model, feeds = single_node(
        "Resize", ramp, None, None, sizes, nearest_mode=rounding, dynamic=dynamic
    )
    places = (ROUNDINGS[rounding]((index + HALF) * old / new - HALF) for index in range(new))
    got = run(convert(write(tmp_path, model), tmp_path, target), feeds)
    assert_same(got, {"y0": ramp.take(list(places), 3, mode="clip")})


def test_a_constant_that_two_slices_share_stays_right_for_both(target, tmp_path):
    model = parse(
        """(float[4,5,6] x) => (float[?,?,?] y, float[?,?,?] z) {
            turned = Transpose<perm=[2,0,1]>(x)
            part = Slice(turned, start, stop, axes)
            y = Transpose<perm=[1,2,0]>(part)
            z = Slice(x, start, stop, axes)
        }""",
        start=[1],
        stop=[3],
        axes=[1],
    )
    assert_converts(model, {"x": floats(4, 5, 6)}, tmp_path, target)


@pytest.mark.parametrize("bounds", ["start=2", "start=-2", "start=1, end=3", "start=-1, end=9"])
def test_a_part_of_a_shape_follows_the_input(bounds, target, tmp_path):
    model = parse(
        f"""(float[N,3,H,W] x) => (y) {{
            part = Shape<{bounds}>(x)
            sizes = Concat<axis=0>(rest, part)
            y = Reshape(x, sizes)
        }}""",
        rest=[-1],
    )
    for shape in ((2, 3, 4, 5), (1, 3, 7, 2)):
        assert_converts(model, {"x": floats(*shape)}, tmp_path, target)


def test_the_lowest_float_as_a_mask_survives_fp16(target, tmp_path):
    mask = np.where(np.tri(40, k=-1), 0, np.finfo(np.float32).min).astype(np.float32)
    text = "(float[40,40] x) => (float[40,40] y) { masked = Add(x, mask) y = Softmax(masked) }"
    model = parse(text, mask=mask)
    converted = assert_converts(model, {"x": floats(40, 40)}, tmp_path, target, fp16=True)
    report = graphport.convert(tmp_path / "source.onnx", converted, fp16=True)
    assert any("'mask' stays f32" in note for note in report.notes)


CUSTOM = """(float[2,3] x) => (float[2,3] y) {
    before = Relu(x)
    [strange] after = custom.Shift<by=-0.5>(before)
    y = Relu(after)
}"""
PLUGIN = """
import graphport, graphport_ops as ops

@graphport.extractor("custom.Shift")
def shift(b, x, *, by: float):
    return b.add(ops.Add(), x, by)

@graphport.hookimpl
def graphport_extractors(frontend):
    return graphport.extractors_in(shift)
"""


def test_a_custom_operator_is_named_and_can_be_added_or_cut_off(target, tmp_path):
    source, x = write(tmp_path, parse(CUSTOM)), floats(2, 3)
    with pytest.raises(graphport.UnsupportedError, match=r"custom\.Shift: node 'strange'"):
        convert(source, tmp_path, target)
    (tmp_path / "shifting.py").write_text(PLUGIN)
    whole = convert(source, tmp_path, target, plugins=[tmp_path / "shifting.py"])
    assert_same(run(whole, {"x": x}), {"y": (x - 0.5).clip(0)})
    head = convert(source, tmp_path, target, outputs=["before"])
    assert_same(run(head, {"x": x}), {"before": x.clip(0)})
    tail = convert(source, tmp_path, target, inputs=["after[2,3]{f32}"])
    assert_same(run(tail, {"after": x}), {"y": x.clip(0)})


def test_a_convolution_of_the_wrong_rank_names_the_node_the_shapes_and_the_flag(tmp_path):
    model, _ = single_node("Conv", floats(3, 8, 8), Fixed(floats(4, 3, 2, 2)))
    with pytest.raises(graphport.ShapeError) as caught:
        graphport.load(write(tmp_path, model))
    for part in ("'subject'", "f32[3,8,8]", "f32[4,3,2,2]", "--input"):
        assert part in str(caught.value)


def test_what_openvino_could_not_load_is_not_written(tmp_path):
    model = parse("(float[2,3] x, int64[?] sizes) => (y) { y = Reshape(x, sizes) }")
    with pytest.raises(graphport.UnsupportedError, match=r"rank .* is not fixed"):
        convert(write(tmp_path, model), tmp_path, "ir11")
    assert [path.name for path in tmp_path.iterdir()] == ["source.onnx"]
