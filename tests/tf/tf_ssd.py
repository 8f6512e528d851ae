"""The Object Detection API's SSD graph, given seeded weights."""

import math
import shutil

import numpy as np

from tests.tf.tf_graphs import session_of, tf

FOLDER = "graphs/tf/ssd_mobilenet_v1_coco"
INPUT = "image_tensor:0"
OUTPUTS = ["detection_boxes:0", "detection_scores:0", "detection_classes:0", "num_detections:0"]


def _graph(shared):
    meta = tf.compat.v1.MetaGraphDef.FromString((shared / FOLDER / "model.ckpt.meta").read_bytes())
    return meta.graph_def


def seeded_weights(shared, seed=0):
    """Values that keep activations alive through every layer, and spread the scores."""
    rng = np.random.default_rng(seed)
    weights = {}
    for node in _graph(shared).node:
        if node.op == "VariableV2":
            shape = [dim.size for dim in node.attr["shape"].shape.dim]
            dtype = tf.as_dtype(node.attr["dtype"].type).as_numpy_dtype
            weights[node.name] = np.asarray(_seeded(rng, node.name, shape), dtype)
    return weights


def _seeded(rng, name, shape):
    kind = name.rpartition("/")[2]
    if kind in ("gamma", "moving_variance"):
        return rng.uniform(0.9, 1.1, shape)
    if kind not in ("weights", "depthwise_weights"):
        return rng.normal(-4 if "ClassPredictor" in name else 0, 0.1, shape)
    fan_in = math.prod(shape[:2] if kind == "depthwise_weights" else shape[:3])
    spread = 3 if "ClassPredictor" in name else 1  # Some scores must pass the threshold of 0.3.
    return rng.normal(0, spread * math.sqrt(2 / fan_in), shape)


def write_checkpoint(shared, folder, seed=0):
    """Write the meta graph with a checkpoint beside it, and return the meta graph's path."""
    weights = seeded_weights(shared, seed)
    tf.raw_ops.SaveV2(
        prefix=str(folder / "model.ckpt"),
        tensor_names=list(weights),
        shape_and_slices=[""] * len(weights),
        tensors=list(map(tf.constant, weights.values())),
    )
    return shutil.copyfile(shared / FOLDER / "model.ckpt.meta", folder / "model.ckpt.meta")


def frozen_graph(shared, seed=0):
    """The GraphDef as the API's exporter freezes it."""
    weights, graph = seeded_weights(shared, seed), _graph(shared)
    for node in graph.node:
        if node.op == "VariableV2":
            value = tf.make_tensor_proto(weights[node.name])
            node.op = "Const"
            node.ClearField("attr")
            node.attr["dtype"].type = value.dtype
            node.attr["value"].tensor.CopyFrom(value)
    names = [name.removesuffix(":0") for name in OUTPUTS]
    return tf.compat.v1.graph_util.extract_sub_graph(graph, names)


def run_graph(graph, feeds, outputs=OUTPUTS):
    """TensorFlow's values of some tensors of a GraphDef, by name."""
    with tf.Graph().as_default() as imported, session_of(imported) as session:
        tf.import_graph_def(graph, name="")
        return dict(zip(outputs, session.run(outputs, feeds), strict=True))


def seeded_images(count, height, width, seed=0):
    """Blocks of colour: noise alone would look the same everywhere to the deeper layers."""
    rng = np.random.default_rng(seed)
    blocks = rng.integers(0, 224, (count, height // 20 + 1, width // 20 + 1, 3))
    images = blocks.repeat(20, 1).repeat(20, 2)[:, :height, :width]
    return (images + rng.integers(0, 32, images.shape)).astype(np.uint8)


def assert_same_detections(got, expected):
    """Compare each image's detections as a set, since rounding may swap close scores."""
    assert list(got) == OUTPUTS
    np.testing.assert_array_equal(got[OUTPUTS[3]], expected[OUTPUTS[3]])
    ours, theirs = (
        np.dstack([outputs[name] for name in OUTPUTS[:3]]) for outputs in (got, expected)
    )
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    distances = np.abs(ours[:, :, None] - theirs[:, None]).max(-1)
    assert distances.min(1).max() < 1e-4
    assert distances.min(2).max() < 1e-4
