import pytest

import graphport
import graphport_ops as ops
from tests.onnx.onnx_models import assert_converts, floats, single_node, write


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    ("opset", "attributes", "mode"),
    [
        (9, {"blocksize": 2}, "blocks_first"),
        (13, {"blocksize": 3}, "blocks_first"),
        (11, {"blocksize": 2, "mode": "DCR"}, "blocks_first"),
        (11, {"blocksize": 2, "mode": "CRD"}, "depth_first"),
        (21, {"blocksize": 3, "mode": "CRD"}, "depth_first"),
    ],
)
def test_modes(opset, attributes, mode, dynamic, target, tmp_path):
    x = floats(2, 72, 4, 5)
    model, feeds = single_node("DepthToSpace", x, opset=opset, dynamic=dynamic, **attributes)
    assert_converts(model, feeds, tmp_path, target)
    (node,) = graphport.load(write(tmp_path, model)).nodes(ops.DepthToSpace)
    assert node.op == ops.DepthToSpace(block_size=attributes["blocksize"], mode=mode)


@pytest.mark.parametrize(
    ("shape", "attributes", "message"),
    [
        ((1, 8, 2, 3), {}, "required attribute 'blocksize' is missing"),
        ((1, 8, 2, 3), {"blocksize": 2, "mode": "RCD"}, "'mode' is 'RCD', not 'DCR' or 'CRD'"),
        ((1, 8, 2, 3), {"blocksize": 2.0}, "'blocksize' is 2.0, not int"),
        ((1, 8, 2, 3), {"blocksize": 0}, "block size is 0"),
        ((1, 8, 2, 3), {"blocksize": 3}, "channels, 8, is not a multiple of 9"),
        ((8, 2, 3), {"blocksize": 2}, "rank 4"),
    ],
)
def test_errors(shape, attributes, message, tmp_path):
    model, _ = single_node("DepthToSpace", floats(*shape), **attributes)
    with pytest.raises(graphport.ModelError, match=rf"node 'subject' \(DepthToSpace\).*{message}"):
        graphport.load(write(tmp_path, model))
