"""Make the models that the other benchmarks convert, with seeded weights.

python benchmarks/make_models.py FOLDER NAME...
"""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

SHARED = Path(os.environ.get("GRAPHPORT_SHARED", Path(__file__).parents[2] / "shared"))
RANDOM = np.random.default_rng(0)


def from_the_hub(case, path):
    from huggingface_hub import hf_hub_download

    names = (SHARED / "models/onnx" / case / "model.hub").read_text().split()
    path.symlink_to(hf_hub_download(*names))


def save_onnx(path, nodes, shape, weights=()):
    first, last = (helper.make_tensor_value_info(n, 1, shape) for n in ("x", nodes[-1].output[0]))
    graph = helper.make_graph(nodes, path.stem, [first], [last], weights)
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), path)


def matmuls(count, path, *, external=False):
    """A chain of 4096x4096 products: 64 MiB each."""
    nodes, weights, last = [], [], "x"
    for index in range(count):
        array = RANDOM.random((4096, 4096), np.float32) / 2048
        weights.append(numpy_helper.from_array(array, f"w{index}"))
        if external:
            onnx.external_data_helper.set_external_data(weights[-1], f"{path.name}.data")
            onnx.external_data_helper.save_external_data(weights[-1], str(path.parent))
            weights[-1].ClearField("raw_data")
        nodes.append(helper.make_node("MatMul", [last, f"w{index}"], [last := f"y{index}"]))
    save_onnx(path, nodes, [1, 4096], weights)


def _steps(source, count, prefix):
    """Nodes that no pass removes, every other one with a constant of its own."""
    nodes, weights = [], []
    for index in range(count):
        kind, inputs = ("Add", "Tanh", "Mul", "Relu")[index % 4], [source]
        if index % 2 == 0:
            inputs.append(f"{prefix}c{index}")
            weights.append(numpy_helper.from_array(RANDOM.random(8, np.float32), inputs[1]))
        nodes.append(helper.make_node(kind, inputs, [source := f"{prefix}y{index}"]))
    return nodes, weights


def chain(count, path):
    nodes, weights = _steps("x", count, "")
    save_onnx(path, nodes, [1, 8], weights)


def wide(count, path):
    """One input feeds a branch for every four nodes, and one node gathers them all."""
    branches = [_steps("x", 4, f"b{index}") for index in range(count // 4)]
    nodes = [node for branch, _ in branches for node in branch]
    ends = [branch[-1].output[0] for branch, _ in branches]
    nodes.append(helper.make_node("Concat", ends, ["y"], axis=0))
    save_onnx(path, nodes, [None, 8], [w for _, weights in branches for w in weights])


def keras_resnet(path):
    import keras
    import tensorflow as tf
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    keras.utils.clear_session()  # Or a second model would have other names.
    keras.utils.set_random_seed(0)
    model = keras.applications.ResNet50(weights=None)
    if path.suffix != ".pb":
        return model.export(path, verbose=False)
    traced = tf.function(model).get_concrete_function(tf.TensorSpec([1, 224, 224, 3]))
    frozen = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    return path.write_bytes(frozen.SerializeToString())


def caffe_resnet(path):
    """The public prototxt, with weights of the shapes that its layers ask for."""
    from unittest.mock import patch

    import graphport
    from graphport._conversion.cutting import build_graph
    from graphport._reading.wire_scanner import field_header, varint
    from graphport_caffe.weights import Blobs

    def field(number, body):
        return field_header(number, len(body)) + body

    def blob(shape):
        values = RANDOM.random(shape, np.float32) / np.prod(shape[1:], dtype=np.float32)
        return field(7, field(1, b"".join(map(varint, shape)))) + field(5, values.tobytes())

    def recording(blobs, *shapes):
        stored = b"".join(field(7, blob(shape)) for shape in shapes)
        layers.append(field(100, field(1, names[id(blobs)].encode()) + stored))
        return fitted(blobs, *shapes)

    path.write_bytes(next((SHARED / "graphs/caffe/resnet50").glob("*.prototxt")).read_bytes())
    layers, fitted, context = [], Blobs.fitted, graphport.Context()
    context.inspecting = True
    source = context.read(path)
    names = {id(node.attributes.get("blobs")): node.name for node in source.nodes}
    with patch.object(Blobs, "fitted", recording):
        build_graph(source, context)
    path.with_suffix(".caffemodel").write_bytes(b"".join(layers))


MAKERS = {
    "minilm.onnx": partial(from_the_hub, "minilm"),
    "piper.onnx": partial(from_the_hub, "piper_ljspeech"),
    "matmuls_1gib.onnx": partial(matmuls, 16),
    "matmuls_5gb.onnx": partial(matmuls, 75, external=True),
    "resnet50.pb": keras_resnet,
    "resnet50_savedmodel": keras_resnet,
    "resnet50.prototxt": caffe_resnet,
    **{f"{f.__name__}_{n}.onnx": partial(f, n) for f in (chain, wide) for n in (10_000, 100_000)},
}

if __name__ == "__main__":
    for name in sys.argv[2:]:
        if not (path := Path(sys.argv[1], name)).exists():
            MAKERS[name](path)
