"""--device and --runtime-option. bf16 is OpenVINO's own; f16 is a stand-in's."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Context, UsageError
from graphport_onnx.providers import precision_under
from graphport_onnx.runner import OnnxSession
from graphport_openvino.runner import OpenVinoSession
from tests.onnx.onnx_models import floats
from tests.support.commands import graphport_command
from tests.support.plugins import offering
from tests.support.runtimes import convert
from tests.verify import faults
from tests.verify.faults import blamed, onnx_source, summary

slow = pytest.mark.slow
BF16 = {"device": "CPU", "runtime_options": ["INFERENCE_PRECISION_HINT=bf16"]}
HALF = Path(__file__).with_name("half_device.py")


@pytest.fixture(scope="module")
def converted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    source = faults.onnx_network(folder)
    return source, convert(source, folder, "ir11"), convert(source, folder, "onnx")


@pytest.fixture
def bf16(converted):
    if OpenVinoSession(converted[1], None, Context(BF16)).interface.precision != "bf16":
        pytest.skip("this CPU does not compute in bf16")


def cancelling(folder):
    text = """(float[4,32] x) => (float[4,32] y) {
        [first] a = MatMul(x, v) [second] b = MatMul(x, w) [gap] d = Sub(a, b)
        [end] y = MatMul(d, u)
    }"""
    v, gap, u = (floats(32, 32, seed=seed) for seed in range(3))
    return onnx_source(folder, text, v=v, w=v + gap / 300, u=u)


@pytest.mark.slow
def test_bf16_is_blamed_at_the_node_that_it_ruins(bf16, tmp_path):
    blame = blamed(cancelling(tmp_path), target="ir11", **BF16)
    assert summary(blame) == ("gap", "precision bf16")
    assert blame.headline == "node 'gap' (Sub) is ruined in bf16"
    assert blame.remedy.startswith("--runtime-option INFERENCE_PRECISION_HINT=f32 (tried")


@slow
def test_a_phase_that_bf16_ruins_is_not_excused(bf16, tmp_path):
    """In f32, one rounding of a large phase would be no fault."""
    text = """(float[4,32] x) => (float[4,32] y) {
        s = Sigmoid(x) [phase] p = MatMul(s, v) [wave] w = Sin(p) [end] y = MatMul(w, u)
    }"""
    source = onnx_source(tmp_path, text, v=floats(32, 32) * 300, u=floats(32, 32, seed=1))
    assert summary(blamed(source, target="ir11", **BF16)) == ("wave", "precision bf16")


@slow
def test_the_verdict_says_where_and_how_it_ran(bf16, converted):
    done = graphport_command(
        "verify", *converted[:2], "--device", "AUTO", "--runtime-option", *BF16["runtime_options"]
    )
    assert done.stdout.startswith("Verified: OpenVINO on CPU in bf16 against the source on onnxr")
    assert "bf16 tolerance" in done.stdout


@slow
def test_bf16_is_not_blamed_for_another_fault(bf16, tmp_path):
    fault = faults.wrong_pass(ops.Tanh, lambda b, x: b.add(ops.Multiply(), x, -9))
    blame = blamed(faults.onnx_network(tmp_path), fault, target="ir11", **BF16)
    assert summary(blame) == ("squash", "pass planted")


@slow
def test_the_node_that_overflows_in_f16_is_named(tmp_path):
    """The mask overflows earlier, but harmlessly."""
    text = """(float[4,32] x) => (float[4,32] y) {
        t = Sin(x) [masked] k = Add(t, mask) [weights] p = Softmax(k) [loud] a = Mul(p, gain)
        [square] s = Mul(a, a) [sum] e = ReduceSum(s, last) [root] r = Sqrt(e) [unit] y = Div(a, r)
    }"""
    mask = np.float32([0] * 4 + [-1e9] * 28)
    source = onnx_source(tmp_path, text, mask=mask, gain=np.float32(3000), last=[1])
    blame = blamed(source, HALF, device="HALF")
    assert summary(blame) == ("square", "precision f16")
    assert blame.headline.endswith("overflows in f16")
    assert blame.reason.endswith("and f16 ends at 65,504")


@slow
def test_an_overflow_is_followed_into_a_loop(tmp_path):
    text = """(float[8] x) => (float[8] y) {
        s = Sigmoid(x) start = Add(s, one)
        [repeat] last = Loop(five, yes, start) <body = g (int64 i, bool go, float[8] v)
                                                       => (bool on, float[8] w) {
            on = Identity(go) [grow] u = Mul(v, gain) w = Neg(u)
        }>
        a = Abs(last) y = Log(a)
    }"""
    weights = {"five": 5, "yes": True, "one": np.float32(1), "gain": np.float32(100)}
    blame = blamed(onnx_source(tmp_path, text, **weights), HALF, device="HALF")
    assert blame.headline == "node 'grow' (Mul) overflows in f16"
    assert blame.inside == "iteration 2 of 'repeat'"


@slow
def test_only_the_converted_model_gets_the_options(tmp_path):
    """Both run on onnxruntime. Were the source in f16 too, they would agree exactly."""
    options = {"verify": True, "device": "HALF", "plugins": [HALF]}
    report = graphport.convert(faults.onnx_network(tmp_path), tmp_path / "m.onnx", **options)
    verdict = report.findings["verify"]
    assert verdict.runtimes == "onnxruntime on HALF in f16 against the source on onnxruntime"
    assert verdict.outputs[1].worst.error > 1e-5


@slow
def test_an_option_of_onnxruntime_takes_effect(tmp_path):
    text = (
        "(float[3,3,3] x) => (float[3,3] y) { t = Transpose<perm = [0,2,1]>(x) y = MatMul(t, v) }"
    )
    source = onnx_source(tmp_path, text, v=floats(3))
    file = convert(source, tmp_path, "onnx", disable=["onnx-false-fusions"])
    plain = ("--runtime-option", "graph_optimization_level=ORT_DISABLE_ALL")
    assert graphport_command("verify", source, file, "--device", "CPU").returncode == 3
    assert graphport_command("verify", source, file, *plain).returncode == 0


def test_a_precision_that_the_device_lacks_is_not_claimed(converted):
    context = Context({"runtime_options": ["INFERENCE_PRECISION_HINT=f16"]})
    precision = OpenVinoSession(converted[1], None, context).interface.precision
    assert any("says nothing about f16" in text for text in context.warnings) == (
        precision != "f16"
    )


def test_a_named_device_keeps_its_default_precision(converted):
    import openvino

    default = openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").to_string()
    named, unnamed = (
        OpenVinoSession(converted[1], None, Context(o)) for o in ({"device": "cpu"}, {})
    )
    assert (named.interface.precision, unnamed.interface.precision) == (default, "f32")


def test_a_providers_options_tell_its_precision():
    assert precision_under({"use_tf32": "1", "device_id": "0"}) == "tf32"
    assert precision_under({"trt_fp16_enable": "True", "trt_bf16_enable": "0"}) == "f16"
    assert precision_under({"use_tf32": "0"}) == "f32"


@pytest.mark.parametrize(
    ("session", "options", "words"),
    [
        (OpenVinoSession, {"device": "abacus"}, "cannot use the device 'ABACUS'"),
        (OpenVinoSession, {"runtime_options": ["SPEED=9"]}, "refuses --runtime-option SPEED=9"),
        (OpenVinoSession, {"runtime_options": ["NUM_STREAMS=x"]}, "refuses --runtime-option NUM"),
        (OnnxSession, {"device": "abacus"}, "no execution provider 'abacus'"),
        (OnnxSession, {"runtime_options": ["speed=9"]}, "no option 'speed'"),
        (OnnxSession, {"runtime_options": ["execution_mode=9"]}, "refuses --runtime-option"),
        (OnnxSession, {"runtime_options": ["speed"]}, "cannot take"),
    ],
)
def test_a_wrong_device_or_option_is_a_usage_error(session, options, words, converted):
    with pytest.raises(UsageError, match=words):
        session(converted[1 if session is OpenVinoSession else 2], None, Context(options))


@slow
def test_a_wrong_device_costs_no_earlier_output(converted):
    source, file, _ = converted
    earlier = file.read_bytes(), sorted(file.parent.iterdir())
    done = graphport_command("convert", source, "-o", file, "--fp16", "--verify", "--device", "X")
    assert done.returncode == 2
    assert (file.read_bytes(), sorted(file.parent.iterdir())) == earlier


@slow
def test_a_runner_that_knows_no_devices_is_refused(tmp_path):
    def open_session(path, wanted, context):
        session = OnnxSession(path, wanted, context)
        session.interface = dataclasses.replace(session.interface, device="")
        return session

    runner = Context().plugins.runners["onnxruntime"]
    plugin = offering(runners=[dataclasses.replace(runner, open=open_session, overrides=True)])
    with pytest.raises(UsageError, match="takes no --device"):
        convert(cancelling(tmp_path), tmp_path, "onnx", verify=True, device="CPU", plugins=[plugin])


def test_they_need_verification(converted, tmp_path):
    with pytest.raises(UsageError, match="--runtime-option only applies to verification"):
        convert(converted[0], tmp_path, "onnx", runtime_options=["a=b"])
