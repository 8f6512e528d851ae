"""RNN, GRU and LSTM with every attribute and input, against onnxruntime."""

import numpy as np
import pytest

from tests.onnx.onnx_models import Fixed, assert_converts, floats, single_node, write
from tests.support.runtimes import assert_same, convert, run, run_onnx

pytestmark = pytest.mark.slow

GATES, FUNCTIONS = {"RNN": 1, "GRU": 3, "LSTM": 4}, {"RNN": 1, "GRU": 2, "LSTM": 3}
# onnxruntime's RNN gives every function an alpha and a beta, so these each have both.
ACTIVATIONS = ["HardSigmoid", "ScaledTanh", "Affine"]
STEPS, BATCH, WIDTH, UNITS = 4, 3, 5, 2


def random_layer(seed):
    random, kind = np.random.default_rng(seed), list(GATES)[seed % 3]
    direction = ["forward", "reverse", "bidirectional"][seed // 3 % 3]
    ways, rows = 1 + (direction == "bidirectional"), GATES[kind] * UNITS

    def perhaps(value, chance=0.5):
        return value if random.random() < chance else None

    stored = Fixed if seed % 5 else np.asarray
    inputs = [
        floats(STEPS, BATCH, WIDTH),
        stored(floats(ways, rows, WIDTH) / 2),
        stored(floats(ways, rows, UNITS) / 2),
        perhaps(stored(floats(ways, 2 * rows)), 0.8),
        perhaps(np.int32([2, STEPS, 1]), 0.3),
        perhaps(floats(ways, BATCH, UNITS)),
    ]
    settings = {"hidden_size": UNITS, "direction": direction, "clip": perhaps(0.7, 0.25)}
    if kind == "GRU":
        settings["linear_before_reset"] = perhaps(1)
    if kind == "LSTM":
        inputs += [
            perhaps(floats(ways, BATCH, UNITS, seed=1)),
            perhaps(floats(ways, 3 * UNITS), 0.3),
        ]
        settings["input_forget"] = perhaps(1, 0.3)
    if perhaps(True, 0.3):
        count = ways * FUNCTIONS[kind]
        settings["activations"] = random.choice(ACTIVATIONS, count).tolist()
        settings["activation_alpha"] = random.uniform(0.2, 0.8, count).tolist()
        settings["activation_beta"] = random.uniform(0.2, 0.8, count).tolist()
    return kind, inputs, settings | {"outputs": 2 + (kind == "LSTM")}


@pytest.mark.parametrize("seed", range(36))
def test_random_layers(seed, target, tmp_path):
    kind, inputs, settings = random_layer(seed)
    model, feeds = single_node(kind, *inputs, dynamic=seed % 2, **settings)
    assert_converts(model, feeds, tmp_path, target)


@pytest.mark.parametrize("seed", range(6, 9))
def test_batch_first_layout(seed, target, tmp_path):
    """onnxruntime lacks it, so it runs the same layer with the steps first."""
    kind, inputs, settings = random_layer(seed)
    model, feeds = single_node(kind, *inputs, **settings)
    expected = {
        name: array.transpose((2, 0, 1, 3) if array.ndim == 4 else (1, 0, 2))
        for name, array in run_onnx(model.SerializeToString(), feeds).items()
    }
    for index in (0, 5, 6):
        if index < len(inputs) and inputs[index] is not None:
            inputs[index] = inputs[index].transpose(1, 0, 2).copy()
    model, feeds = single_node(kind, *inputs, layout=1, **settings)
    assert_same(run(convert(write(tmp_path, model), tmp_path, target), feeds), expected)
