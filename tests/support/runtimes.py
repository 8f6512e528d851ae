"""Running converted models on the real runtimes, and comparing the results."""

import functools
from pathlib import Path

import numpy as np
import pytest

import graphport

SUFFIXES = {"ir11": ".xml", "onnx": ".onnx"}
quick_on_ir = pytest.mark.parametrize(
    "target", ["ir11", pytest.param("onnx", marks=pytest.mark.slow)]
)
"""For a test with many cases, which leaves the ONNX target to the slow run."""


@functools.cache
def openvino_core():
    import openvino

    return openvino.Core()


def _ir_function(model):
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    if isinstance(model, str | Path):
        model = openvino_core().read_model(model)
    request = openvino_core().compile_model(model, "CPU", settings).create_infer_request()

    def function(feeds):
        # On one thread, OpenVINO 2026.5 loses the errors of a synchronous run.
        given = {port.any_name: feeds[port.any_name] for port in model.inputs}
        request.start_async(given, share_inputs=True)  # As a call of the compiled model does.
        request.wait()
        results = request.results
        return {port.any_name: np.array(results[i]) for i, port in enumerate(model.outputs)}

    return function


def run_ir(model, feeds):
    """`model` is a path, or a model that OpenVINO has read."""
    return _ir_function(model)(feeds)


def onnx_session(model):
    """`model` is a path, or a serialized model."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options)


def run_onnx(model, feeds):
    session = onnx_session(model)
    arrays = session.run(None, {port.name: feeds[port.name] for port in session.get_inputs()})
    return {port.name: array for port, array in zip(session.get_outputs(), arrays, strict=True)}


def run_in_memory(report, feeds):
    if report.target == "onnx":
        return run_onnx(report.model, feeds)
    return run_ir(openvino_core().read_model(report.model, report.weights), feeds)


def run(path, feeds):
    """The outputs by name, in order."""
    return (run_ir if Path(path).suffix == ".xml" else run_onnx)(path, feeds)


def loaded(path):
    """Like `run` without its first argument. IR is compiled only once."""
    return _ir_function(path) if Path(path).suffix == ".xml" else functools.partial(run_onnx, path)


def convert(source, folder, target, **options):
    """Convert into `folder`, and return the main file."""
    output = Path(folder, "converted" + SUFFIXES[target])
    return graphport.convert(source, output, to=target, **options).files[0]


def save(graph, folder, target, **options):
    output = Path(folder, "saved" + SUFFIXES[target])
    return graphport.save(graph, output, to=target, **options).files[0]


def assert_same(got, expected):
    """Same names, order, types and shapes; floats to f32 rounding, all else exactly."""
    assert list(got) == list(expected)
    for name, wanted in expected.items():
        wanted = np.asarray(wanted)
        assert (got[name].dtype, got[name].shape) == (wanted.dtype, wanted.shape), name
        if wanted.dtype.kind == "f":
            largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
            step = 1e-3 if wanted.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(got[name], wanted, 10 * step, step * largest, err_msg=name)
        else:
            np.testing.assert_array_equal(got[name], wanted, err_msg=name)


def assert_runs(path, feeds, expected):
    """The model, loaded once, gives the expected outputs for each set of inputs in turn."""
    function = loaded(path)
    for given, wanted in zip(feeds, expected, strict=True):
        assert_same(function({name: np.array(x) for name, x in given.items()}), wanted)
