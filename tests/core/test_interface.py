"""The interface is kept, and `--input`, `--output` and `--keep-shape-ops` change it as asked."""

import json

import numpy as np
import pytest

import graphport
from graphport._reading.input_specs import parse_input
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import (
    assert_same,
    convert,
    onnx_session,
    openvino_core,
    run,
    run_ir,
    run_onnx,
)

MIXED = """(float[batch,3,?] z, int32[batch] unused, uint8[2] a, bool flag)
    => (int64[2] wide, float[batch,3,time] out, float[batch,3,?] again, uint8[2] a, bool copy,
        float[1] fixed) {
    out = Relu(z)
    again = Identity(out)
    wide = Cast<to=7>(a)
    copy = Identity(flag)
    fixed = Constant<value_floats=[2.0]>()
}"""
CHAIN = """(float[N,4] x, float[N,4] other) => (float[N,4] y) {
    first = Relu(x)
    odd = custom.Mystery<depth=2>(first)
    sum = Add(odd, other)
    y = Tanh(sum)
}"""


def described(path):
    """What the runtime reports: name, type and sizes of each input, then of each output."""
    if path.suffix == ".onnx":
        session = onnx_session(path)
        return [(p.name, p.type, p.shape) for p in session.get_inputs() + session.get_outputs()]
    model = openvino_core().read_model(path)
    ports = [*model.inputs, *model.outputs]
    return [(*port.names, port.element_type.to_string(), str(port.partial_shape)) for port in ports]


def test_onnx_keeps_names_order_types_and_named_dimensions(tmp_path):
    source = write(tmp_path, parse(MIXED))
    assert described(convert(source, tmp_path, "onnx")) == described(source)


def test_ir_keeps_names_order_types_and_dynamic_dimensions(tmp_path):
    converted = convert(write(tmp_path, parse(MIXED)), tmp_path, "ir11")
    assert described(converted) == [
        *[("z", "f32", "[?,3,?]"), ("unused", "i32", "[?]"), ("a", "u8", "[2]")],
        *[("flag", "boolean", "[]"), ("wide", "i64", "[2]"), ("out", "f32", "[?,3,?]")],
        *[("again", "f32", "[?,3,?]"), ("a", "u8", "[2]"), ("copy", "boolean", "[]")],
        ("fixed", "f32", "[1]"),
    ]
    stored = openvino_core().read_model(converted).get_rt_info(["graphport", "dimension_names"])
    assert json.loads(stored.astype(str))["out"] == ["batch", "", "time"]


def test_outputs_that_share_a_tensor_or_pass_one_through(target, tmp_path):
    source = write(tmp_path, parse(MIXED))
    feeds = {"z": floats(2, 3, 4), "unused": np.int32([1, 2]), "a": np.uint8([3, 250])}
    feeds["flag"] = np.array(True)
    assert_same(run(convert(source, tmp_path, target), feeds), run_onnx(source, feeds))


@pytest.mark.parametrize("name", ["a,b", 'q"<&>', "вход 入力", "a\\b", "tab\tline\n", "x[0]{1}"])
def test_odd_names_survive(name, target, tmp_path):
    model = parse("(float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = model.graph.node[0].name = name
    model.graph.output[0].name = model.graph.node[0].output[0] = name * 2
    converted = convert(write(tmp_path, model), tmp_path, target)
    assert_same(run(converted, {name: floats(2)}), {name * 2: -floats(2)})


def test_a_name_that_ir_cannot_hold_is_changed_with_a_warning(tmp_path):
    model = parse("(float[2] x) => (float[2] y) { y = Neg(x) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "bell\a\\"
    report = graphport.convert(write(tmp_path, model), tmp_path / "m.xml", verify=True)
    assert report.warnings == [
        "IR cannot hold the name 'bell\\x07\\', so it is written as 'bell__'"
    ]
    assert described(report.files[0])[0][0] == "bell__"


def test_input_sets_shape_range_and_type(tmp_path):
    source = write(tmp_path, parse("(float[1,3,H,W] x) => (float[1,3,H,W] y) { y = Sqrt(x) }"))
    spec = "x[2,3,?,32..512]{u8}"
    assert described(convert(source, tmp_path, "ir11", inputs=spec)) == [
        ("x", "u8", "[2,3,?,32..512]"),
        ("y", "f32", "[2,3,?,32..512]"),
    ]
    report = graphport.convert(source, tmp_path / "m.onnx", inputs=[spec], verify=True)
    assert described(report.files[0]) == [
        ("x", "tensor(uint8)", [2, 3, "H", "W"]),
        ("y", "tensor(float)", [2, 3, "H", "W"]),
    ]
    with pytest.raises(Exception, match="the shape of x must be within"):
        run(report.files[0], {"x": np.ones((2, 3, 1, 31), np.uint8)})


def test_cutting_off_an_unknown_operator(target, tmp_path):
    source, x = write(tmp_path, parse(CHAIN)), floats(2, 4)
    head = convert(source, tmp_path, target, outputs="first", verify=True)
    assert_same(run(head, {"x": x}), {"first": np.maximum(x, 0)})
    assert len(described(head)) == 2
    tail = convert(
        source, tmp_path, target, inputs="odd[?,4]{f32}", outputs=["y", "sum"], verify=True
    )
    assert [port[0] for port in described(tail)] == ["other", "odd", "y", "sum"]
    assert_same(run(tail, {"odd": x, "other": x}), {"y": np.tanh(2 * x), "sum": 2 * x})


def test_a_cut_takes_its_type_from_the_part_that_is_cut_off(tmp_path):
    model = parse("(int32[N,4] x) => (float[4,N] y) { t = Transpose(x) y = Cast<to=1>(t) }")
    graph = graphport.load(write(tmp_path, model), inputs="t")
    assert {name: str(type) for name, type in graph.input_types.items()} == {"t": "i32[4,N]"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": "odd[2,4]"}, "does not tell the element type of 'odd'"),
        ({"inputs": "frist"}, "Did you mean 'first'"),
        ({"outputs": "zzz"}, "outputs are 'y'"),
        ({"inputs": "x[1,2,3]", "outputs": "first"}, r"in the model it is \[N,4\]"),
        ({"inputs": "sum", "outputs": "first"}, "no output depends on --input 'sum'"),
        ({"outputs": ["first", "first"]}, "twice"),
    ],
)
def test_bad_cuts(options, message, tmp_path):
    with pytest.raises(graphport.Error, match=message):
        graphport.load(write(tmp_path, parse(CHAIN)), **options)


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("a:0", "a:0 None None"),
        (" a [ 1, -1 , 2 .. ,..8, n ] { Float32 } ", "a (1, ?, 2.., ..8, n) f32"),
        ("a[0]/b[]", "a[0]/b () None"),
        ("a{i64}[3..3]", "a (3,) i64"),
    ],
)
def test_input_syntax(text, parsed):
    spec = parse_input(text)
    assert f"{spec.name} {spec.shape} {spec.dtype}" == parsed


@pytest.mark.parametrize(
    "text", ["", "[1]", "a[1", "a[1,,2]", "a[8..2]", "a[1.5]", "a{f31}", "a[-2]"]
)
def test_bad_input_syntax(text):
    with pytest.raises(graphport.UsageError):
        parse_input(text)


SHAPED = """(float[{}] x) => (float[?,?,?] y) {{
    same = Slice(x, zero, five, three)
    pixels = Shape<start=2>(same)
    rows = Concat<axis=0>(rest, pixels)
    y = Reshape(same, rows)
}}"""


def shaped(sizes):
    return parse(SHAPED.format(sizes), rest=[-1], zero=[0], five=[5], three=[3])


def test_shape_with_a_start_is_right_at_two_sizes(target, tmp_path):
    source = write(tmp_path, shaped("N,3,H,W"))
    converted = convert(source, tmp_path, target)
    for x in (floats(2, 3, 4, 5), floats(3, 3, 7, 9)):
        assert_same(run(converted, {"x": x}), run_onnx(source, {"x": x}))


def test_keep_shape_ops_lets_the_runtime_reshape(tmp_path):
    source, x = write(tmp_path, shaped("1,3,4,5")), floats(2, 3, 7, 9)
    assert "ShapeOf" not in convert(source, tmp_path, "ir11").read_text()
    model = openvino_core().read_model(convert(source, tmp_path, "ir11", keep_shape_ops=True))
    assert str(model.output().partial_shape) == "[3,4,5]"
    model.reshape(x.shape)
    assert_same(run_ir(model, {"x": x}), run_onnx(shaped("N,3,H,W").SerializeToString(), {"x": x}))
