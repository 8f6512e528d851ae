"""Write upscaler.onnx: a small image upscaler with seeded, untrained weights."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
upscaler (float[batch, 3, height, width] image) => (float[batch, 3, ?, ?] upscaled) {
    features = Conv<pads = [1, 1, 1, 1]>(image, w1, b1)
    active = Relu(features)
    blocks = Conv<pads = [1, 1, 1, 1]>(active, w2, b2)
    detail = DepthToSpace<blocksize = 2, mode = "CRD">(blocks)
    scales = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()
    smooth = Resize<mode = "linear">(image, , scales)
    upscaled = Add(smooth, detail)
}
"""

model = onnx.parser.parse_model(GRAPH)
random = np.random.default_rng(0)
for name, shape in {"w1": (8, 3, 3, 3), "b1": (8,), "w2": (12, 8, 3, 3), "b2": (12,)}.items():
    weights = random.normal(0, 0.1, shape).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
onnx.checker.check_model(model, full_check=True)
onnx.save(model, Path(__file__).with_name("upscaler.onnx"))
