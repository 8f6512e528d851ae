"""Each example installs, and does what it says."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.caffe import caffe_models
from tests.onnx.onnx_models import floats
from tests.support.commands import assert_clean_failure, graphport_command
from tests.support.runtimes import SUFFIXES, assert_same, run

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder that the examples are installed in."""
    folder = tmp_path_factory.mktemp("site")
    projects = [path.parent for path in EXAMPLES.glob("*/pyproject.toml")]
    install = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index"]
    subprocess.run([*install, "--quiet", "--target", folder, *projects], check=True)
    return folder


def converted(site, source, output, *flags):
    done = graphport_command("convert", source, "-o", output, *flags, PYTHONPATH=site)
    assert done.returncode == 0, done.stderr
    return done


def test_the_caffe_layer(site, target, tmp_path):
    feeds = {"x": floats(2, 3, 4, 5)}
    text = caffe_models.single_layer("FilterResponseNorm", "frn_param { eps: 0.25 }", feeds)
    weights = [floats(3, seed=seed) for seed in range(3)]
    output = tmp_path / f"m{SUFFIXES[target]}"
    converted(site, caffe_models.write(tmp_path, text, {"it": weights}), output)
    x, (gamma, beta, floor) = feeds["x"], (vector[:, None, None] for vector in weights)
    normalized = x / np.sqrt(np.mean(x * x, axis=(2, 3), keepdims=True) + np.float32(0.25))
    assert_same(run(output, feeds), {"y": np.maximum(gamma * normalized + beta, floor)})

    source = caffe_models.write(tmp_path, text, {"it": weights[:2]})
    done = graphport_command("convert", source, "-o", output, PYTHONPATH=site)
    assert_clean_failure(done, "'it'", "[3] and [3] and [3]")


def snake(x, frequency):
    return x + np.sin(frequency * x) ** 2 / frequency


def two_snakes(folder):
    layers = (("a", "x", 0.5), ("y", "a", 3))
    text = "input: 'x' input_shape { dim: 2 dim: 3 }" + "".join(
        f"layer {{ name: '{top}' type: 'Snake' bottom: '{bottom}' top: '{top}' "
        f"snake_param {{ frequency: {frequency} }} }}"
        for top, bottom, frequency in layers
    )
    return caffe_models.write(folder, text)


def test_the_kept_layer_is_a_function_in_onnx(site, tmp_path):
    import onnx

    converted(site, two_snakes(tmp_path), tmp_path / "m.onnx")
    model, x = onnx.load(tmp_path / "m.onnx"), floats(2, 3)
    onnx.checker.check_model(model, full_check=True)
    assert [(node.domain, node.op_type) for node in model.graph.node] == [
        ("com.example", "Snake")
    ] * 2
    assert_same(run(tmp_path / "m.onnx", {"x": x}), {"y": snake(snake(x, 0.5), 3)})


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="needs g++")
def test_the_kept_layer_runs_on_its_kernel_in_openvino(site, tmp_path):
    import openvino

    home, library = Path(openvino.__file__).parent, tmp_path / "libsnake.so"
    build = ["g++", "-std=c++17", "-shared", "-fPIC", EXAMPLES / "kept_layer/snake.cpp"]
    linked = ["-I", home / "include", *home.glob("libs/libopenvino.so.*")]
    subprocess.run([*build, "-o", library, *linked], check=True)
    source, output = tmp_path / "m.onnx", tmp_path / "m.xml"
    converted(site, two_snakes(tmp_path), source)
    done = converted(site, source, output, "--verify", "--openvino-extension", library)
    assert "needs an extension for the layer Snake" in done.stdout
    core, x = openvino.Core(), floats(2, 3)
    core.add_extension(str(library))
    model = core.compile_model(output, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert_same({"y": model(x)["y"]}, {"y": snake(snake(x, 0.5), 3)})


def test_the_ordered_pass(site, tmp_path):
    listing = graphport_command("passes", PYTHONPATH=site).stdout.splitlines()
    order = [line.split()[1] for line in listing]
    places = [order.index(n) for n in ("power-to-eltwises", "as-products", "complex-numbers")]
    assert places == sorted(places)

    feeds = {"x": floats(2, 3)}
    text = caffe_models.single_layer("Power", "power_param { power: 3 shift: 1 }", feeds)
    converted(site, caffe_models.write(tmp_path, text), tmp_path / "m.xml")
    assert 'type="Power"' not in (tmp_path / "m.xml").read_text()
    assert_same(run(tmp_path / "m.xml", feeds), {"y": (feeds["x"] + 1) ** 3})


def test_the_frontend(site, target, tmp_path):
    source, output = EXAMPLES / "tiny_frontend/xor.mlp", tmp_path / f"m{SUFFIXES[target]}"
    feeds = {"input": np.float32([[0, 0], [0, 1], [1, 0], [1, 1]])}
    converted(site, source, output)
    assert_same(run(output, feeds), {"xor": np.float32([[0], [1], [1], [0]])})
    converted(site, source, output, "--output", "hidden")
    assert_same(run(output, feeds), {"hidden": np.float32([[0, 0], [1, 0], [1, 0], [2, 1]])})


def test_the_program(site, tmp_path):
    outputs = [tmp_path / "m.xml", tmp_path / "m.onnx"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([site / "bin/make-classifier", *outputs], check=True, env=environment)
    x = floats(4, 3) * 2
    logits = x.clip(-1, 1) @ np.float32([[1, -1], [0.5, 2], [-3, 0.25]])
    scores = np.exp(logits / 2) / np.exp(logits / 2).sum(axis=1, keepdims=True)
    for output in outputs:
        assert_same(run(output, {"features": x}), {"scores": scores, "logits": logits})
