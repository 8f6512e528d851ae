"""The names and types by which old runtimes know a model's inputs and outputs."""

import numpy as np
import pytest

import graphport
from tests.old.old_runtimes import OPTIONS, assert_runs, convert
from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import run_onnx

X = floats(1, 4, 3, 5)
W = floats(4, 4, 3, 3).astype(np.float16).astype(np.float32)
SHAPE = "float[1,4,3,5]"


def check(runtimes, text, folder, dialect, feeds=None, weights=None, **options):
    model, feeds = parse(text, **weights or {}), feeds or {"x": X}
    path = convert(write(folder, model), folder, dialect, **options)
    assert_runs(runtimes, path, dialect, feeds, run_onnx(model.SerializeToString(), feeds))
    return path


@pytest.mark.parametrize(
    "body",
    [
        "a = Conv<pads=[1,1,1,1]>(x, w) b = Relu(a)",
        "a = Relu(x) b = Identity(a)",
        "a = Identity(x) b = Tanh(x)",
        "a, b = Split<axis=1>(x)",
        "a = Tile(x, twice) t = Transpose<perm=[0,1,3,2]>(x) b = MatMul(x, t)",
        "a = Flatten(x) b = Transpose<perm=[0,2,3,1]>(x)",
        "c = Conv<pads=[1,1,1,1]>(x, w) a = Add(c, x) b = Concat<axis=1>(a, c)",
    ],
)
def test_every_output_has_its_name(runtimes, tmp_path, dialect, body):
    text = f"({SHAPE} x) => (a, b) {{ {body} }}"
    check(runtimes, text, tmp_path, dialect, weights={"w": W, "twice": [1, 1, 2, 1]})


def test_odd_names_stay(runtimes, tmp_path, dialect):
    first, second, output = "in put:0", "é<&>,", "a/b.0"
    text = f'({SHAPE} "{first}", {SHAPE} "{second}") => ("{output}")'
    text += f'{{ "{output}" = Sub("{first}", "{second}") }}'
    check(runtimes, text, tmp_path, dialect, {first: X, second: X[:, ::-1].copy()})


def test_an_inner_layer_yields_an_outputs_name(runtimes, tmp_path, dialect):
    text = f"({SHAPE} x) => (y) {{ [y] a = Tanh(x) [x] y = Abs(a) }}"
    check(runtimes, text, tmp_path, dialect)


def test_a_long_model_name_does_not_hide_the_version(runtimes, tmp_path):
    graph = graphport.load(write(tmp_path, parse(f"({SHAPE} x) => (y) {{ y = Abs(x) }}")))
    graph.name = "<" * 600
    (path, _) = graphport.save(graph, tmp_path / "m.xml", to="ir10").files
    assert_runs(runtimes, path, "ir10", {"x": X}, {"y": abs(X)})


@pytest.mark.parametrize("type", ["uint8", "int32"])
def test_integer_inputs(runtimes, tmp_path, dialect, type):
    text = f"({type}[1,4,3,5] x) => (y) {{ f = Cast<to=1>(x) y = Conv(f, w) }}"
    check(runtimes, text, tmp_path, dialect, {"x": abs(X * 60).astype(type)}, {"w": W})


def test_fp16_halves_the_weights(runtimes, tmp_path, dialect):
    text = f"({SHAPE} x) => (y) {{ y = Conv(x, w) }}"
    path = check(runtimes, text, tmp_path, dialect, weights={"w": W}, fp16=True)
    assert W.nbytes // 2 <= path.with_suffix(".bin").stat().st_size < W.nbytes


def test_saving_leaves_the_graph_for_other_targets(tmp_path, dialect):
    graph = graphport.load(write(tmp_path, parse(f"({SHAPE} x) => (y) {{ y = Softplus(x) }}")))
    before = str(graph)
    graphport.save(graph, tmp_path / "m.xml", **OPTIONS[dialect])
    assert str(graph) == before
