"""`--state`, which makes variables of inputs and outputs, and `--stateless`, which undoes that."""

import json

import numpy as np
import pytest

import graphport
from tests.onnx.onnx_models import floats, parse, write
from tests.support.commands import assert_clean_failure, graphport_command
from tests.support.runtimes import SUFFIXES, assert_same, convert, loaded, run_onnx, save
from tests.support.stateful import assert_calls, random_program

CELL = """(float[N,3] x, float[N,3] h) => (y, h_next)
          { s = Add(x, h) h_next = Tanh(s) y = Mul(h_next, x) }"""
HISTORY = """(float[1,T,2] x, float[1,P,2] past) => (y, all)
             <int64 time = {1}> { all = Concat<axis=1>(past, x) y = CumSum(all, time) }"""


def carried_by_hand(source, calls, state, pairs):
    expected = []
    for feeds in calls:
        outputs = run_onnx(source, feeds | state)
        state = {name: outputs[output] for name, output in pairs.items()}
        expected.append({n: y for n, y in outputs.items() if n not in pairs.values()})
    return expected


@pytest.mark.parametrize("shape", [{"inputs": ["h[2,3]"]}, {"inputs": ["x[2,3]"]}, {"batch": 2}])
def test_a_pair_becomes_state(shape, target, tmp_path):
    source, calls = write(tmp_path, parse(CELL)), [{"x": floats(2, 3, seed=i)} for i in range(4)]
    path = convert(source, tmp_path, target, state="h=h_next", **shape)
    zeros = {"h": np.zeros((2, 3), np.float32)}
    assert_calls(path, calls, carried_by_hand(source, calls, zeros, {"h": "h_next"}))


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("int64", np.int64)])
def test_state_that_grows_starts_empty(name, dtype, target, tmp_path):
    source = write(tmp_path, parse(HISTORY.replace("float", name), 13))
    calls = [{"x": dtype(floats(1, length, 2, seed=length) * 9)} for length in (3, 1, 1, 2, 5)]
    path = convert(source, tmp_path, target, state={"past": "all"})
    empty = {"past": np.zeros((1, 0, 2), dtype)}
    assert_calls(path, calls, carried_by_hand(source, calls, empty, {"past": "all"}))


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("h=h_next", "--input 'h[1,3]'"),
        ("g=h_next", "'g', which is not an input"),
        ("h=g", "'g', which is not an output"),
        ("h_next", "does not say which input"),
        ("h=", "IN=OUT"),
    ],
)
def test_a_pair_that_cannot_be_state(pair, words, tmp_path):
    with pytest.raises(graphport.UsageError) as caught:
        graphport.load(write(tmp_path, parse(CELL)), state=pair)
    assert words in str(caught.value)


def test_a_pair_must_have_one_type(tmp_path):
    text = "(float[3] x, float[3] h) => (y, z) { y = Add(x, h) z = Concat<axis=0>(x, y) }"
    source = write(tmp_path, parse(text))
    done = graphport_command("convert", source, "-o", tmp_path / "m.xml", "--state", "h=z")
    assert_clean_failure(done, "cannot feed f32[6] to an input of f32[3]", status=2)


@pytest.mark.slow
def test_verification_carries_the_sources_state(target, tmp_path):
    source, output = write(tmp_path, parse(CELL)), tmp_path / f"m{SUFFIXES[target]}"
    report = graphport.convert(source, output, inputs=["x[2,3]"], state="h=h_next", verify=True)
    assert report.findings["verify"].passed and report.findings["verify"].calls > 1
    assert graphport_command("verify", source, output, "--state", "h=h_next").returncode == 0
    graphport.convert(source, output, inputs=["x[2,3]"], outputs=["y", "s"], state="h=s")
    assert graphport_command("verify", source, output, "--state", "h=h_next").returncode == 3


@pytest.mark.slow
def test_silero_keeps_its_state_over_many_chunks(shared, target, tmp_path):
    source = shared / "models/onnx/silero_vad/model.onnx"
    time = np.arange(100 * 576).reshape(100, 1, 576) / 16000
    voice = np.sin(2 * np.pi * 140 * time) ** 9 * np.sin(7 * time) + floats(100, 1, 576) * 0.02
    calls = [{"input": np.float32(chunk), "sr": np.array(16000)} for chunk in voice]
    options = {"inputs": ["state[2,1,128]"], "state": "state=stateN"}
    zeros = {"state": np.zeros((2, 1, 128), np.float32)}
    expected = carried_by_hand(source, calls, zeros, {"state": "stateN"})
    assert_calls(convert(source, tmp_path, target, **options), calls, expected)


@pytest.mark.parametrize("seed", range(6))
def test_stateless_is_the_reverse(seed, target, tmp_path):
    graph, calls = random_program(seed)
    plain, state = graph.copy(), {}
    context = graphport.Context({"stateless": True})
    context.plugins.passes["stateless"].run(plain, context)
    assert not plain.variables
    carried = {}
    for variable in graph.variables:
        first = json.loads(plain.metadata.get(f"first value of {variable.name}", "0"))
        carried[variable.name] = np.full(variable.type.shape, first, variable.type.dtype.numpy)
    function = loaded(save(plain, tmp_path, target))
    for feeds in calls:
        outputs = function(feeds | carried)
        carried = {name: outputs.pop(f"{name}.next") for name in carried}
        expected = graphport.evaluate(graph, list(feeds.values()), state)
        assert_same(outputs, dict(zip(graph.output_types, expected, strict=True)))
