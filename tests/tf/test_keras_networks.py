"""Whole Keras networks, from a SavedModel and from a `.keras` file."""

import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pytest

import graphport
from graphport_tf.keras import tracing
from tests.support.random_graphs import activation_transposes
from tests.support.runtimes import SUFFIXES, assert_same, run, save
from tests.tf import tf_keras_networks as networks

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*does not support masking")]

FEW_TRANSPOSES = ("ResNet50", "MobileNetV3Small", "EfficientNetB0")
NETWORKS = {
    **{name: networks.application(name) for name in (*FEW_TRANSPOSES, "ConvNeXtTiny")},
    "U-Net": networks.u_net,
    "bidirectional LSTM": networks.bidirectional_lstm,
    "Transformer block": networks.transformer_block,
}


@pytest.fixture(scope="module", params=NETWORKS)
def network(request):
    """Its name, the model, and inputs of two sizes with what TensorFlow makes of them."""
    model = networks.seeded(NETWORKS[request.param]())
    inputs = [networks.example(model, sizes) for sizes in ((2, 8, 12), (3, 20, 4))]
    cases = [(x, np.array(model(x))) for x in inputs]
    for _, y in cases:
        assert np.ptp(y, axis=0).max() > 0.01 * np.abs(y).max(), "the input has no effect"
    return request.param, model, cases


@pytest.mark.parametrize("form", ["saved", "model.keras"])
def test_matches_tensorflow(network, form, tmp_path, monkeypatch):
    name, model, cases = network
    if form == "saved":
        model.export(tmp_path / form, verbose=False)
    else:
        model.save(tmp_path / form)
        # Tracing here saves importing TensorFlow again. `test_keras_files.py` starts the process.
        monkeypatch.setattr(
            subprocess, "run", lambda command, **_: tracing.main(*map(Path, command[-2:]))
        )
    graph = graphport.load(tmp_path / form)
    graphport.optimize(graph)
    output = "output_0" if form == "saved" else model.output_names[0]
    (input,) = graph.input_types
    written = {target: save(graph, tmp_path, target) for target in SUFFIXES}
    for path in written.values():
        for x, y in cases[: 1 if model.input_shape[1] else 2]:
            assert_same(run(path, {input: x}), {output: y})
    if name in FEW_TRANSPOSES:
        assert len(activation_transposes(graph)) <= 2
        assert len(ET.parse(written["ir11"]).findall(".//layer[@type='Transpose']")) <= 2
