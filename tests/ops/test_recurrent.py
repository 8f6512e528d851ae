"""The recurrent operators, against ONNX nodes that onnxruntime runs."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import graphport
from graphport import Builder, DType, Graph
from graphport_ops import LSTM, RNN
from tests.support.runtimes import assert_same, run, run_onnx, save

STEPS, BATCH, FEATURES, HIDDEN = 5, 2, 3, 4


def arrays_for(op):
    rng, rows = np.random.default_rng(0), op.gates * HIDDEN
    shapes = {
        "x": (STEPS, BATCH, FEATURES),
        "w": (op.directions, rows, FEATURES),
        "r": (op.directions, rows, HIDDEN),
        "b": (op.directions, 2 * rows),
        **dict.fromkeys("hc"[: op.states], (op.directions, BATCH, HIDDEN)),
    }
    return {name: rng.normal(0, 0.7, shape).astype(np.float32) for name, shape in shapes.items()}


def reference(op, arrays):
    names, outputs = list(arrays), ["y", "last_h", "last_c"][: 1 + op.states]
    inputs = [*names[:4], "", *names[4:]]
    node = helper.make_node(
        op.type_name, inputs, outputs, direction=op.direction, hidden_size=HIDDEN
    )
    infos = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in listed]
        for listed in (names, outputs)
    ]
    graph = helper.make_graph([node], "reference", *infos)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    return run_onnx(model.SerializeToString(), arrays)


def check(folder, target, op, arrays, expected, *, dynamic=False, constants="wrb"):
    """Compare the evaluation and the written model with `expected`, and return the file's bytes."""
    b = Builder(Graph())
    steps, batch = (None, None) if dynamic else (STEPS, BATCH)
    state = (op.directions, batch, HIDDEN)
    shapes = {"x": (steps, batch, FEATURES), "k": (steps, batch), "h": state, "c": state}
    inputs = [
        b.constant(array)
        if name in constants
        else b.parameter(name, DType.f32, shapes.get(name, array.shape))
        for name, array in arrays.items()
    ]
    for name, port in zip(expected, b.add_node(op, *inputs).out_ports, strict=True):
        b.result(name, port)
    evaluated = graphport.evaluate(b.graph, [arrays[node.name] for node in b.graph.inputs])
    assert_same(dict(zip(expected, evaluated, strict=True)), expected)
    written = save(b.graph, folder, target)
    assert_same(run(written, arrays), expected)
    return written.read_bytes()


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("kind", [LSTM, RNN])
@pytest.mark.parametrize("marked", [False, True])
def test_matches_onnx(tmp_path, target, kind, direction, dynamic, marked):
    op = kind(direction=direction)
    arrays = arrays_for(op)
    expected = reference(op, arrays)
    if marked:
        op, arrays["k"] = op.replace(extras=["keep"]), np.ones((STEPS, BATCH), np.float32)
    written = check(tmp_path, target, op, arrays, expected, dynamic=dynamic)
    assert (b"Loop" in written) == marked


def test_constant_marks_of_one_sequence_need_no_loop(tmp_path, target):
    arrays = arrays_for(LSTM())
    expected = reference(LSTM(), arrays | {"h": arrays["h"] * 0, "c": arrays["c"] * 0})
    arrays["k"] = np.float32([[0] * BATCH, *[[1] * BATCH] * (STEPS - 1)])
    written = check(tmp_path, target, LSTM(extras=["keep"]), arrays, expected, constants="wrbk")
    assert b"Loop" not in written


def test_weights_may_be_inputs(tmp_path, target):
    arrays = arrays_for(LSTM())
    check(tmp_path, target, LSTM(), arrays, reference(LSTM(), arrays), constants="")
