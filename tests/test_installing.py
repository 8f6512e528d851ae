"""Each way of installing gives a working converter, outside the checkout and without runtimes."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.onnx.onnx_models import floats, parse, write
from tests.support.runtimes import assert_same, run, run_onnx

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "examples/demo/upscaler.onnx"
HEAVY = {"openvino", "onnxruntime", "tensorflow", "tensorflow-cpu"}


def call(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    """A git repository of the working tree's distributions."""
    folder = tmp_path / "the clone"
    for name in ("core", "plugins"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    call("git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m.", cwd=folder)
    return folder


def installed(clone, *requirements):
    """Install into a new environment, remove the clone, and return the `graphport` command."""
    environment = clone.parent / "environment"
    call(sys.executable, "-m", "venv", "--without-pip", environment, cwd=clone)
    pip = (sys.executable, "-m", "pip", "--python", environment / "bin/python")
    call(*pip, "install", "--no-compile", *requirements, cwd=clone)
    listed = json.loads(call(*pip, "list", "--format=json", cwd=clone))
    assert not HEAVY & {package["name"].lower() for package in listed}
    shutil.rmtree(clone)
    return environment / "bin/graphport"


@pytest.mark.parametrize("way", ["folder", "git", "wheels"])
def test_onnx_converts(way, clone, tmp_path):
    if way == "wheels":
        for project in (clone, *(clone / "plugins").iterdir()):
            call(sys.executable, "-m", "build", "-w", "-o", tmp_path / "dist", project, cwd=clone)
        command = installed(clone, *(tmp_path / "dist").glob("*.whl"))
    else:
        url = f"graphport[onnx] @ git+{clone.as_uri()}"
        command = installed(clone, url if way == "git" else ".[onnx]")
    feeds = {"image": floats(2, 3, 5, 7)}
    for name in ("m.xml", "m.onnx"):
        call(command, "convert", DEMO, "-o", name, cwd=tmp_path)
        assert_same(run(tmp_path / name, feeds), run_onnx(DEMO, feeds))
    arguments = [command, "convert", DEMO, "-o", tmp_path / "m.xml", "--verify"]
    done = subprocess.run(arguments, capture_output=True, text=True)
    assert done.returncode == 1
    assert "pip install onnxruntime openvino" in done.stderr


@pytest.mark.parametrize(
    ("extra", "case", "model"),
    [("caffe", "mtcnn_det1", "deploy.prototxt"), ("tf", "basic_pitch_savedmodel", "saved_model")],
)
def test_a_frontend_needs_only_its_extra(extra, case, model, shared, clone, tmp_path):
    folder = shared / "models" / extra / case
    call(installed(clone, f".[{extra}]"), "convert", folder / model, "-o", "m.xml", cwd=tmp_path)
    arrays = np.load(folder / "case.npz")
    feeds = {key[3:]: arrays[key] for key in arrays if key.startswith("in:")}
    got = run(tmp_path / "m.xml", feeds)
    assert_same(got, {name: arrays[f"out:{name}"] for name in got})


def test_mo_comes_with_its_extra(clone, tmp_path):
    call(installed(clone, ".[mo]").with_name("mo"), "-m", DEMO, "--data_type=FP32", cwd=tmp_path)
    feeds = {"image": floats(2, 3, 5, 7)}
    assert_same(run(tmp_path / "upscaler.xml", feeds), run_onnx(DEMO, feeds))


def test_a_new_plugin_installs_passes_its_tests_and_leaves_no_trace(clone, tmp_path):
    command = installed(clone, ".[onnx]", "pytest")
    pip = (sys.executable, "-m", "pip", "--python", command.with_name("python"))
    source = write(
        tmp_path, parse("(float[3] x) => (float[3] y) { y = Pow(x, n) }", n=np.float32(2))
    )

    def state():
        call(command, "convert", source, "-o", "m.xml", cwd=tmp_path)
        assert_same(run(tmp_path / "m.xml", {"x": floats(3)}), {"y": floats(3) ** 2})
        return call(command, "plugins", cwd=tmp_path), (tmp_path / "m.xml").read_text()

    before = state()
    call(command, "new-plugin", "x", cwd=tmp_path)
    call(*pip, "install", "./x", cwd=tmp_path)
    assert "3 passed" in call(command.with_name("pytest"), "x", cwd=tmp_path)
    listing, written = state()
    assert "graphport-x" in listing
    assert 'type="Multiply"' in written
    call(*pip, "uninstall", "--yes", "graphport-x", cwd=tmp_path)
    assert state() == before
