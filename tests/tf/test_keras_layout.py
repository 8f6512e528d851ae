"""Keras's image networks keep next to none of the Transposes that translation gives them."""

import xml.etree.ElementTree as ET

import pytest

import graphport
from support.random_graphs import activation_transposes
from support.runtimes import save

keras = pytest.importorskip("keras")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ResNet50", "MobileNetV3Small", "EfficientNetB0"])
def test_at_most_two_transposes_stay_on_activations(name, tmp_path):
    getattr(keras.applications, name)(weights=None).export(tmp_path / "saved", verbose=False)
    for options in ({}, {"keep_shape_ops": True}):
        graph = graphport.load(tmp_path / "saved", **options)
        assert len(activation_transposes(graph)) > 50
        graphport.optimize(graph)
        assert len(activation_transposes(graph)) <= 2
    written = ET.parse(save(graph, tmp_path, "ir11"))
    assert len(written.findall(".//layer[@type='Transpose']")) <= 2
