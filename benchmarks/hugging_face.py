"""Check exported Hugging Face models against onnxruntime, on both targets and at two sizes.

    python benchmarks/hugging_face.py FOLDER [NAME]... [--exporter PYTHON]

A model that is not in FOLDER yet is first exported there by `export_hugging_face.py`, with a Python
that has torch, transformers and onnxscript. Each model is converted once for each target, with its
sizes left dynamic. The figure is the largest error of any output, relative to that output's largest
value. Exits 1 if one is above 1e-4.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["CI"] = "true"  # Keeps OpenVINO's tools from reporting usage.

import numpy as np
import onnxruntime
import openvino

import graphport

MODELS = "distilbert", "distilgpt2", "vit", "resnet50"
TOLERANCE = 1e-4


def run_onnx(path, trials):
    session = onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(names, feeds), strict=True)) for feeds in trials]


def run_ir(path, trials):
    compiled = openvino.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    return [{port.any_name: array for port, array in compiled(feeds).items()} for feeds in trials]


def relative_error(got, expected):
    def interface(outputs):
        return [(name, array.dtype, array.shape) for name, array in outputs.items()]

    if interface(got) != interface(expected):
        return np.inf
    return np.max(
        [np.abs(got[n] - want).max() / np.abs(want).max() for n, want in expected.items()]
    )


def check(name, folder):
    """Print a line for each target and size, and yield its error."""
    source = folder / f"{name}.onnx"
    trials = [dict(np.load(folder / f"{name}.{index}.npz")) for index in range(2)]
    expected = run_onnx(source, trials)
    for target, file, run in (("ir11", "model.xml", run_ir), ("onnx", "model.onnx", run_onnx)):
        with tempfile.TemporaryDirectory() as scratch:
            graphport.convert(source, Path(scratch, file), to=target)
            results = run(Path(scratch, file), trials)
        for feeds, got, wanted in zip(trials, results, expected, strict=True):
            error = relative_error(got, wanted)
            shapes = " ".join(str(list(array.shape)) for array in list(feeds.values())[:3])
            print(f"{name:12}{target:6}{shapes:36}{error:.1e}", flush=True)
            yield error


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=MODELS, help=", ".join(MODELS))
    parser.add_argument("--exporter", default=sys.executable, help="a Python that has torch")
    arguments = parser.parse_args()
    errors = []
    for name in arguments.names:
        if not (arguments.folder / f"{name}.1.npz").exists():
            script = Path(__file__).with_name("export_hugging_face.py")
            subprocess.run([arguments.exporter, script, arguments.folder, name], check=True)
        errors += check(name, arguments.folder)
    sys.exit(not all(error <= TOLERANCE for error in errors))
