"""Give the Object Detection API's graphs, which come without weights, seeded ones.

python benchmarks/seeded_detectors.py GRAPH_FOLDER OUTPUT_FOLDER
"""

import math
import shutil
import sys
from pathlib import Path

import numpy as np

OUTPUTS = ["detection_boxes", "detection_scores", "detection_classes", "num_detections"]


def seeded(random, name, shape):
    """Values that keep activations alive through every layer, and spread the scores."""
    kind, scores = name.rpartition("/")[2], "ClassPredictor" in name
    if kind in ("gamma", "moving_variance"):
        return random.uniform(0.9, 1.1, shape)
    if not kind.endswith("weights"):
        return random.normal(-4 if scores else 0, 0.1, shape)
    fan_in = math.prod(shape[:2] if kind == "depthwise_weights" else shape[:-1])
    return random.normal(0, (3 if scores else 1) * math.sqrt(2 / fan_in), shape)


def write_checkpoint(graph_folder, folder):
    import tensorflow as tf

    meta = graph_folder / "model.ckpt.meta"
    random, weights = np.random.default_rng(0), {}
    for node in tf.compat.v1.MetaGraphDef.FromString(meta.read_bytes()).graph_def.node:
        if node.op == "VariableV2":
            shape = [dim.size for dim in node.attr["shape"].shape.dim]
            dtype = tf.as_dtype(node.attr["dtype"].type).as_numpy_dtype
            weights[node.name] = tf.constant(np.asarray(seeded(random, node.name, shape), dtype))
    folder.mkdir(parents=True, exist_ok=True)
    tf.raw_ops.SaveV2(
        prefix=str(folder / "model.ckpt"),
        tensor_names=list(weights),
        shape_and_slices=[""] * len(weights),
        tensors=list(weights.values()),
    )
    shutil.copyfile(meta, folder / meta.name)


if __name__ == "__main__":
    write_checkpoint(*map(Path, sys.argv[1:]))
