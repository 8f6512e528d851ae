"""--mend, on real faults of the runtimes: their work-arounds are disabled."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from tests.onnx.onnx_models import floats
from tests.support.commands import graphport_command
from tests.support.runtimes import assert_same, convert, run
from tests.verify import faults
from tests.verify.faults import blamed, onnx_source, summary

slow = pytest.mark.slow

SCALED_MEANS = """(float[2,8,4] x) => (float[2,8,1] y) {
    [wave] s = Sin(x) [mean] m = ReduceMean<axes = [2]>(s) [scale] p = Mul(m, w) [end] y = Cos(p)
}"""
FUSED = {"disable": ["ir-fused-scales"]}


def scaled_means(folder):
    return onnx_source(folder, SCALED_MEANS, w=floats(8, 1))


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.slow
def test_one_barrier_mends_a_wrong_fusion(tmp_path):
    source = scaled_means(tmp_path)
    report = graphport.convert(source, tmp_path / "m.xml", verify=True, mend=True, **FUSED)
    verdict = report.findings["verify"]
    assert verdict.headline == "Verified"
    assert summary(verdict.blame) == ("scale", "runtime OpenVINO")
    assert verdict.blame.remedy == "--mend has put a Barrier after 'mean'"
    assert report.after.operators["Barrier"] == 1
    assert report.after.bytes == sum(file.stat().st_size for file in report.files)
    feeds = {"x": floats(2, 8, 4, seed=99)}
    assert_same(run(report.files[0], feeds), run(source, feeds))
    assert sorted(contents(tmp_path)) == ["m.bin", "m.xml", "source.onnx"]


@slow
def test_blame_alone_recommends_it_and_changes_nothing(tmp_path):
    source = scaled_means(tmp_path)
    blame = blamed(source, target="ir11", **FUSED)
    assert blame.remedy == "convert with --verify --mend (tried: verification then passes)"
    assert "probably fuses" in blame.reason
    assert graphport_command("verify", source, tmp_path / "converted.xml").returncode == 3


@slow
def test_each_of_several_faults_gets_a_barrier(tmp_path):
    heads = " ".join(
        f"s{i} = {op}(x) [mean{i}] m{i} = ReduceMean<axes = [2]>(s{i}) p{i} = Mul(m{i}, w{i}) "
        f"c{i} = Cos(p{i})"
        for i, op in enumerate(["Sin", "Atan", "Asinh"])
    )
    text = f"(float[2,8,4] x) => (float[2,8,3] y) {{ {heads} y = Concat<axis = 2>(c0, c1, c2) }}"
    source = onnx_source(tmp_path, text, **{f"w{i}": floats(8, 1, seed=i) for i in range(3)})
    flags = ("--disable", "ir-fused-scales", "--verify", "--mend")
    done = graphport_command("convert", source, "-o", tmp_path / "m.xml", *flags)
    assert done.returncode == 0
    assert "Mended: node 'p0' (Mul)" in done.stdout
    assert "3 Barriers, after 'mean0', 'mean1', 'mean2'" in done.stdout


@slow
def test_a_fault_inside_a_loop_is_mended(tmp_path):
    text = """(float[2,8,4] x) => (float[2,8,4] y) {
        y = Loop(three, yes, x) <body = g (int64 i, bool go, float[2,8,4] v)
                                        => (bool on, float[2,8,4] u) {
            on = Identity(go) [mean] m = ReduceMean<axes = [2]>(v) [scale] p = Mul(m, w)
            s = Sin(p) u = Add(s, v)
        }>
    }"""
    source = onnx_source(tmp_path, text, w=floats(8, 1), three=3, yes=True)
    report = graphport.convert(source, tmp_path / "m.xml", verify=True, mend=True, **FUSED)
    blame = report.findings["verify"].blame
    assert (blame.node, blame.remedy) == ("scale", "--mend has put a Barrier after 'mean'")
    feeds = {"x": floats(2, 8, 4, seed=99)}
    assert_same(run(report.files[0], feeds), run(source, feeds))


@slow
def test_a_fault_of_onnxruntime_is_mended(tmp_path):
    text = """(float[3,3,3] x) => (float[3,3] y) {
        [turn] t = Transpose<perm = [0, 2, 1]>(x) [product] y = MatMul(t, v)
    }"""
    source, v = onnx_source(tmp_path, text, v=floats(3)), floats(3)
    file = convert(source, tmp_path, "onnx", verify=True, mend=True, disable=["onnx-false-fusions"])
    x = floats(3, 3, 3, seed=5)
    assert_same(run(file, {"x": x}), {"y": x.transpose(0, 2, 1) @ v})


@slow
def test_earlier_output_survives_what_cannot_be_mended(tmp_path):
    text = "(float[64] x) => (float[64] y) { d = Sub(x, k) s = Softplus(d) y = Mul(s, m) }"
    source = onnx_source(tmp_path, text, k=np.float32(14), m=np.float32(1e6))
    convert(source, tmp_path, "ir11")
    earlier = contents(tmp_path)
    blame = blamed(source, target="ir11", mend=True, disable=["ir-softplus"])
    assert "--mend cannot mend it" in blame.notes[-1]
    assert contents(tmp_path) == earlier
    assert sorted(contents(tmp_path / "converted.xml.rejected")) == [
        "converted.bin",
        "converted.xml",
    ]


@slow
def test_a_fault_of_a_pass_is_not_hidden(tmp_path):
    fault = faults.wrong_pass(ops.Tanh, faults.applying(ops.Erf()))
    blame = blamed(faults.onnx_network(tmp_path), fault, mend=True)
    assert summary(blame) == ("squash", "pass planted")
    assert "--mend does nothing here" in blame.notes[-1]


def test_it_needs_verification(tmp_path):
    with pytest.raises(graphport.UsageError, match="--mend only applies to verification"):
        convert(scaled_means(tmp_path), tmp_path, "onnx", mend=True)
