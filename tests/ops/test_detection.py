"""The decompositions of the SSD operators, against OpenVINO's own layers."""

import numpy as np
import pytest

import graphport
from graphport import Builder, DType, Graph
from graphport_ops import DetectionOutput, PriorBox, PriorBoxClustered
from tests.support.runtimes import assert_same, run, save


def agree(tmp_path, op, feeds, layer_type, dynamic=()):
    b = Builder(Graph())
    inputs = [
        b.parameter(
            name,
            DType.of(array.dtype),
            [None, *array.shape[1:]] if name in dynamic else array.shape,
        )
        for name, array in feeds.items()
    ]
    b.result("y", b.add(op, *inputs))
    written = save(b.graph, tmp_path, "ir11")
    assert f'type="{layer_type}"' in written.read_text()
    expected = run(written, feeds)
    assert_same(run(save(b.graph, tmp_path, "onnx"), feeds), expected)
    assert_same({"y": graphport.evaluate(b.graph, list(feeds.values()))[0]}, expected)
    return expected["y"]


@pytest.mark.parametrize(
    ("op", "layer_type"),
    [
        (PriorBox(min_sizes=[8]), "PriorBox"),
        (
            PriorBox(
                min_sizes=[8, 20],
                max_sizes=[12, 30],
                aspect_ratios=[2, 0.5, 3],
                steps=[8, 8],
                offset=0.25,
                clip=True,
                variance=[0.1, 0.1, 0.2, 0.2],
            ),
            "PriorBox",
        ),
        (PriorBox(min_sizes=[8], offset=0.0), "PriorBoxClustered"),
        (PriorBox(min_sizes=[8], steps=[4, 6]), "PriorBoxClustered"),
        (PriorBoxClustered(widths=[3.5, 40], heights=[9, 2], clip=True), "PriorBoxClustered"),
    ],
)
def test_priors(tmp_path, op, layer_type):
    feeds = {"grid": np.array([3, 5]), "image": np.array([30, 44])}
    assert agree(tmp_path, op, feeds, layer_type).shape == (2, 60 * len(op.box_sizes))


@pytest.mark.parametrize("dynamic", [(), ("offsets", "scores")])
@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"top_k": 7},
        {"keep_top_k": 9},
        {"keep_top_k": 500, "top_k": 100, "confidence_threshold": 0.6},
        {"keep_top_k": 9, "confidence_threshold": 2.0},
        {"keep_top_k": 30, "background": -1, "clip_before_nms": True},
        {"keep_top_k": 30, "background": 2, "clip_after_nms": True},
        {"keep_top_k": 30, "share_location": False},
        {"keep_top_k": 90, "code": "corner"},
        {"keep_top_k": 30, "variance_in_offsets": True},
    ],
    ids=str,
)
def test_detection_output(tmp_path, attributes, dynamic):
    op = DetectionOutput(classes=4, nms_threshold=0.3, **attributes)
    rng = np.random.default_rng(0)
    priors = PriorBox(min_sizes=[12], aspect_ratios=[2], variance=[0.1, 0.1, 0.2, 0.2])
    boxes = priors.evaluate(np.array([4, 5]), np.array([30, 40]))[None]
    feeds = {
        "offsets": rng.normal(0, 1, (2, 160 * (1 if op.share_location else 4))).astype(np.float32),
        "scores": rng.random((2, 160), np.float32),
        "priors": boxes[:, :1] if op.variance_in_offsets else boxes,
    }
    table = agree(tmp_path, op, feeds, "DetectionOutput", dynamic)
    assert (table[0, 0, 0, 0] == -1) == (op.confidence_threshold > 1)
