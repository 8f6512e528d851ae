"""`--pipeline-config` on the public SSD MobileNet graph, with seeded weights."""

import hashlib
import math

import numpy as np
import pytest

from tests.support.runtimes import convert, openvino_core, run, run_ir
from tests.tf import tf_ssd
from tests.tf.detection_tables import assert_same_rows, rows_of
from tests.tf.small_ssd import spanning_anchors
from tests.tf.tf_ssd import INPUT, OUTPUTS

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def graph(shared):
    return tf_ssd.frozen_graph(shared)


@pytest.fixture
def converted(shared, tmp_path):
    def with_config(graph, target, **options):
        (tmp_path / "model.pb").write_bytes(graph.SerializeToString())
        config = shared / tf_ssd.FOLDER / "pipeline.config"
        return convert(tmp_path / "model.pb", tmp_path, target, pipeline_config=config, **options)

    return with_config


@pytest.fixture(scope="module")
def reference(graph):
    """An image, and the whole graph's detections in it."""
    image = tf_ssd.seeded_images(1, 300, 300)
    boxes, scores, classes, count = tf_ssd.run_graph(graph, {INPUT: image}, OUTPUTS).values()
    return image.astype(np.float32), np.dstack([classes, scores, boxes])[0, : int(count[0])]


def test_detections_are_those_of_the_whole_graph(graph, converted, reference, target):
    (table,) = run(converted(graph, target), {INPUT: reference[0]}).values()
    assert table.shape == (1, 1, 100, 7)
    assert_same_rows(rows_of(table), reference[1])


def test_a_meta_graph_with_its_checkpoint_converts_too(shared, tmp_path, reference):
    meta = tf_ssd.write_checkpoint(shared, tmp_path)
    config = shared / tf_ssd.FOLDER / "pipeline.config"
    outputs = run(convert(meta, tmp_path, "ir11", pipeline_config=config), {INPUT: reference[0]})
    assert_same_rows(rows_of(outputs["detections"]), reference[1])


def scrambled(text):
    """A reference to a node or a tensor, with nothing left of the node's name or scope."""
    name = text.lstrip("^").partition(":")[0]
    return text.replace(name, "n" + hashlib.sha256(name.encode()).hexdigest()[:12], 1)


def test_scope_names_do_not_matter(graph, converted, reference):
    renamed = type(graph)()
    renamed.CopyFrom(graph)
    for node in renamed.node:
        node.name = scrambled(node.name)
        node.input[:] = list(map(scrambled, node.input))
        if "frame_name" in node.attr:
            node.attr["frame_name"].s = scrambled(node.attr["frame_name"].s.decode()).encode()
    renamed.node.sort(key=lambda node: node.name)
    outputs = run(converted(renamed, "ir11"), {scrambled(INPUT): reference[0]})
    assert_same_rows(rows_of(outputs["detections"]), reference[1])


def boxes_of_a_cell(layer):
    scales = [0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 1]
    if layer == 0:
        return [(0.1, 1), (0.2, 2), (0.2, 0.5)]
    listed = [(scales[layer], ratio) for ratio in (1, 2, 0.5, 3, 0.3333)]
    return [*listed, (math.sqrt(scales[layer] * scales[layer + 1]), 1)]


def suppressed(boxes, scores):
    """The indices that greedy suppression keeps, at the config's thresholds."""
    areas, kept = (boxes[:, 2:] - boxes[:, :2]).prod(1), []
    for index in np.argsort(-scores):
        if scores[index] <= 0.3 or len(kept) == 100:
            break
        box, others = boxes[index], boxes[kept]
        sides = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
        common = sides.clip(0).prod(1)
        if areas[index] > 0 and (common <= 0.6 * (areas[index] + areas[kept] - common)).all():
            kept.append(index)
    return kept


def numpy_detections(graph, image):
    """TensorFlow's convolutions on an image of any size, then anchors and NMS in NumPy."""
    network = type(graph)()
    network.CopyFrom(graph)
    resized = next(node for node in network.node if node.name == "Preprocessor/mul")
    resized.input[1] = "ToFloat"
    kinds = ("BoxEncodingPredictor", "ClassPredictor")
    names = [f"BoxPredictor_{layer}/{kind}/BiasAdd" for kind in kinds for layer in range(6)]
    network = tf_ssd.tf.compat.v1.graph_util.extract_sub_graph(network, names)
    for node in network.node:
        node.attr.pop("_output_shapes", None)
    heads = list(tf_ssd.run_graph(network, {INPUT: image}, [f"{n}:0" for n in names]).values())
    grids = enumerate(head.shape[1:3] for head in heads[:6])
    priors = np.concatenate(
        [spanning_anchors(image.shape[1:3], cells, boxes_of_a_cell(n)) for n, cells in grids]
    )
    offsets = np.concatenate([head.reshape(-1, 4) for head in heads[:6]]) / [10, 10, 5, 5]
    scores = 1 / (1 + np.exp(-np.concatenate([head.reshape(-1, 91) for head in heads[6:]])))
    sizes = priors[:, 2:] - priors[:, :2]
    centers = priors[:, :2] + sizes * (0.5 + offsets[:, :2])
    reach = sizes * np.exp(offsets[:, 2:]) / 2
    boxes = np.hstack([centers - reach, centers + reach]).clip(0, 1)
    rows = [
        (label, scores[index, label], *boxes[index])
        for label in range(1, 91)
        for index in suppressed(boxes, scores[:, label])
    ]
    return np.array(sorted(rows, key=lambda row: -row[1])[:100])


def test_the_numpy_reference_agrees_with_the_whole_graph(graph, reference):
    assert_same_rows(numpy_detections(graph, reference[0].astype(np.uint8)), reference[1])


@pytest.mark.parametrize("size", [(224, 416), (385, 260)])
def test_priors_follow_a_reshape_to_another_aspect(graph, converted, size):
    model = openvino_core().read_model(converted(graph, "ir11", keep_shape_ops=True))
    model.reshape([1, *size, 3])
    image = tf_ssd.seeded_images(1, *size)
    table = run_ir(model, {INPUT: image.astype(np.float32)})["detections"]
    assert_same_rows(rows_of(table), numpy_detections(graph, image))
