"""The nine classic networks that the onnx package ships without weights."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.onnx.onnx_models import floats, write
from tests.support.runtimes import assert_same, convert, run, run_onnx

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
SMALL = ["squeezenet", "shufflenet", "inception_v1"]
LARGE = ["bvlc_alexnet", "densenet121", "inception_v2", "resnet50", "vgg19", "zfnet512"]


def with_seeded_weights(model):
    """Replace each ConstantOfShape by weights that keep activations near unit size."""
    graph, random = model.graph, np.random.default_rng(0)
    shapes = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    positive = {
        node.input[index]
        for node in graph.node
        if node.op_type == "BatchNormalization"
        for index in (1, 4)
    }
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape, name = tuple(shapes[node.input[0]]), node.output[0]
        array = random.standard_normal(shape, np.float32)
        array *= np.sqrt(1.5 * shape[0] / array.size) if shape[0] < array.size > 1 else 0.1
        array = np.abs(array) + 0.8 if name in positive else array
        graph.initializer.append(numpy_helper.from_array(array, name))
        graph.node.remove(node)
    model.ir_version = 4  # From here on, initializers need not be listed as inputs.
    return model


@pytest.mark.parametrize(
    "name", [*SMALL, *(pytest.param(n, marks=pytest.mark.slow) for n in LARGE)]
)
def test_network_matches_onnxruntime(name, tmp_path):
    model = with_seeded_weights(onnx.load(LIGHT / f"light_{name}.onnx"))
    weights = {tensor.name for tensor in model.graph.initializer}
    feeds = {i.name: floats(1, 3, 224, 224) for i in model.graph.input if i.name not in weights}
    # A softmax can hide what comes before it, so its input is compared too.
    if (last := model.graph.node[-1]).op_type == "Softmax":
        model.graph.output.add(name=last.input[0])
    source = write(tmp_path, model)
    expected = run_onnx(source, feeds)
    assert all(np.isfinite(array).all() and array.std() > 0 for array in expected.values())
    for target in ("ir11", "onnx"):
        assert_same(run(convert(source, tmp_path, target), feeds), expected)
    for file in tmp_path.iterdir():
        file.unlink()
