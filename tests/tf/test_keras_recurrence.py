"""Keras's recurrent layers become recurrent operators, and give what Keras gives."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import graphport
from graphport_tf.keras import tracing
from tests.support.runtimes import SUFFIXES, assert_runs
from tests.support.stateful import assert_calls
from tests.tf.tf_graphs import tf

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*does not support masking")]

EVERY, STATES = {"return_sequences": True}, {"return_state": True}


@pytest.fixture(params=[3, 2])
def keras(request):
    return tf.keras if request.param == 3 else pytest.importorskip("tf_keras")


def plain(layers, x):
    stacked = layers.LSTM(4, **EVERY, use_bias=False)(layers.GRU(5, **EVERY)(x))
    _, *states = layers.LSTM(3, **STATES, go_backwards=True, dropout=0.2)(stacked)
    return [
        *layers.LSTM(3, **EVERY, **STATES, activation="relu")(x, initial_state=states),
        layers.Bidirectional(layers.GRU(2, **EVERY, reset_after=False))(x),
        layers.GRU(3, recurrent_activation="hard_sigmoid", use_bias=False)(x, states[0]),
        layers.SimpleRNN(2)(x),
    ]


def masked(layers, x):
    x = layers.Masking()(x)
    _, *states = layers.LSTM(3, **STATES)(x)
    return [
        *layers.LSTM(3, **EVERY, **STATES)(x, initial_state=states),
        layers.Bidirectional(layers.GRU(2, **EVERY))(x),
        layers.GRU(3, go_backwards=True)(x, states[0]),
    ]


def near_misses(layers, x):
    return [
        layers.LSTM(3, activation="elu")(x),
        layers.GRU(3, recurrent_activation="softmax")(x),
        layers.RNN([layers.LSTMCell(3), layers.LSTMCell(2)])(x),
    ]


def saved(keras, function, form, folder, monkeypatch, **shape):
    x = keras.Input(name="x", **shape)
    outputs = function(keras.layers, x)
    model = keras.Model(x, [keras.layers.Activation(None)(y) for y in outputs])
    numbers = np.random.default_rng(0)
    model.set_weights([numbers.uniform(-0.7, 0.7, w.shape) for w in model.weights])
    if form == "saved" and keras.__name__ != "tf_keras":
        model.export(folder / form, verbose=False)
        return model, [f"output_{index}" for index in range(len(outputs))]
    model.save(folder / form)
    # Tracing here saves importing TensorFlow again.
    monkeypatch.setattr(subprocess, "run", lambda words, **_: tracing.main(*map(Path, words[-2:])))
    return model, model.output_names


def sequences(batch, steps):
    """With masked steps anywhere, and an item that has no others."""
    numbers = np.random.default_rng(steps)
    x = numbers.normal(size=(batch, steps, 3)) * (numbers.random((batch, steps, 1)) < 0.7)
    x[1:2] = 0
    return x.astype(np.float32)


@pytest.mark.parametrize(
    ("function", "form", "loops"),
    [
        # IR spells out other activations, and ONNX a SimpleRNN of an open batch.
        (plain, "model.keras", {"ir11": [2], "onnx": [1]}),
        # IR spells out the layers whose cell has to stop at a length. Keras 3 masks one of them.
        (masked, "saved", {"ir11": [1, 2], "onnx": [0]}),
        (near_misses, "model.h5", {"ir11": [3], "onnx": [3]}),
    ],
)
def test_open_sizes(keras, function, form, loops, tmp_path, monkeypatch):
    model, names = saved(keras, function, form, tmp_path, monkeypatch, shape=(None, 3))
    feeds = [{"x": sequences(*sizes)} for sizes in ((4, 7), (1, 1))]
    for target in SUFFIXES:
        report = graphport.convert(tmp_path / form, tmp_path / f"result{SUFFIXES[target]}")
        results = [dict(zip(names, model(each["x"]), strict=True)) for each in feeds]
        expected = [{name: each[name] for name in report.outputs} for each in results]
        assert_runs(report.files[0], feeds, expected)
        assert report.after.operators.get("Loop", 0) in loops[target]


def test_stateful_layers(keras, tmp_path, monkeypatch):
    def stateful(layers, x):
        return [layers.GRU(2, stateful=True)(layers.LSTM(4, **EVERY, stateful=True)(x))]

    model, (name,) = saved(
        keras, stateful, "model.keras", tmp_path, monkeypatch, shape=(2, 3), batch_size=3
    )
    calls = [{"x": sequences(3, 2) * factor} for factor in (1, -2, 3)]
    expected = [{name: np.reshape(model(each["x"]), (3, 2))} for each in calls]
    for target in SUFFIXES:
        report = graphport.convert(tmp_path / "model.keras", tmp_path / f"result{SUFFIXES[target]}")
        assert "Loop" not in report.after.operators
        assert_calls(report.files[0], calls, expected)
