"""NonMaxSuppression, against an ONNX node that onnxruntime runs."""

import numpy as np
import pytest
from onnx import TensorProto, helper

import graphport
from graphport import Builder, DType, Graph
from graphport_ops import NonMaxSuppression
from tests.support.runtimes import assert_same, run, run_onnx, save


def reference(feeds, centers):
    kinds = {name: helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in feeds.items()}
    graph = helper.make_graph(
        [helper.make_node("NonMaxSuppression", list(feeds), ["rows"], center_point_box=centers)],
        "reference",
        [helper.make_tensor_value_info(name, kind, None) for name, kind in kinds.items()],
        [helper.make_tensor_value_info("rows", TensorProto.INT64, None)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 11)], ir_version=8)
    return run_onnx(model.SerializeToString(), feeds)


@pytest.mark.parametrize("fixed", [True, False])
@pytest.mark.parametrize(
    ("centers", "limit", "overlap", "least"),
    [
        (False, 5, 0.5, None),
        (False, 2**40, 0.25, 0.5),
        (True, 40, 0.5, -0.25),
        (False, 40, 0.0, None),
        (False, 40, 1.0, 0.0),
        (False, 0, 0.5, None),
        (True, 5, 0.5, 9.0),
    ],
)
def test_picks_what_onnx_defines(tmp_path, target, fixed, centers, limit, overlap, least):
    # Whole coordinates and coarse scores make exact ties, and flat and inside-out boxes.
    rng = np.random.default_rng(1)
    feeds = {
        "boxes": rng.integers(0, 5, (2, 40, 4)).astype(np.float32),
        "scores": (rng.integers(-4, 5, (2, 3, 40)) / 4).astype(np.float32),
        "limit": np.array(limit if fixed else min(limit, 99)),
        "overlap": np.array(overlap, np.float32),
    }
    if least is not None:
        feeds["least"] = np.array(least, np.float32)
    b = Builder(Graph())
    inputs = [
        b.constant(array)
        if fixed and array.ndim == 0
        else b.parameter(name, DType.of(array.dtype), array.shape)
        for name, array in feeds.items()
    ]
    b.result("rows", b.add(NonMaxSuppression(centers=centers), *inputs))
    expected = reference(feeds, centers)
    (evaluated,) = graphport.evaluate(b.graph, [feeds[node.name] for node in b.graph.inputs])
    assert_same({"rows": evaluated}, expected)
    assert_same(run(save(b.graph, tmp_path, target), feeds), expected)
