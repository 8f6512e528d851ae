"""Small quantized models, and what the runtimes make of them."""

import random
import re

import numpy as np

from tests.onnx.onnx_cases import integers
from tests.onnx.onnx_models import floats, parse
from tests.support.runtimes import openvino_core

ZERO_POINTS = np.uint8(0), np.uint8(121), np.int8(0), np.int8(-37)

# Each step computes `r` from `a`, both [2,8,8,8]. `other` is a second dequantized input.
STEPS = {
    "conv": "r = Conv<pads=[1,1,1,1]>(a, kernels, bias)",
    "bare-conv": "r = Conv<pads=[1,1,1,1]>(a, kernels)",
    "depthwise": "r = Conv<group=8, pads=[1,1,1,1]>(a, planes, bias)",
    "matmul": "r = MatMul(a, matrix)",
    "product": "r = MatMul(a, other)",
    "average": "r = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(a)",
    "padded-average": "r = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1], count_include_pad=1>(a)",
    "max-pool": "r = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(a)",
    "add": "r = Add(a, other)",
    "multiply": "r = Mul(a, other)",
    "square": "r = Mul(a, a)",
    "double": "r = Add(a, a)",
    "gate": "t = Tanh(a) r = Mul(a, t)",
    "norm": "r = LpNormalization<axis=1>(a)",
    "shift": "r = Sub(a, high)",
    "negate": "r = Mul(a, low)",
    "channel-scales": "r = Mul(a, factors)",
    "relu": "r = Relu(a)",
    "leaky-relu": "r = LeakyRelu<alpha=0.13>(a)",
    "clip": "r = Clip(a, low, high)",
    "sigmoid": "r = Sigmoid(a)",
    "softmax": "r = Softmax(a)",
    "instance-norm": "r = InstanceNormalization<epsilon=0.1>(a, gains, gains)",
    "layer-norm": "r = LayerNormalization<epsilon=0.1>(a, gains)",
    "transpose": "r = Transpose<perm=[0,2,3,1]>(a)",
    "gather": "r = Gather<axis=1>(a, order)",
    "pad": "t = Pad(a, pads, high) r = Slice(t, starts, stops)",
    "concat": "t = Concat<axis=1>(other, a) r = Gather<axis=1>(t, odd)",
    "concat-slice": "t = Concat<axis=1>(other, a) r = Slice(t, middle, middle_stops)",
    "resize": 't = Resize(a, "", twice) r = Slice(t, starts, stops)',
    "max": "t = ReduceMax(a, rows) r = Expand(t, stops)",
    "min": "t = ReduceMin(a, rows) r = Expand(t, stops)",
    "mean": "t = ReduceMean(a, rows) r = Expand(t, stops)",
    "sum": "t = ReduceSum(a, rows) r = Expand(t, stops)",
    "quantize": "t = QuantizeLinear(a, last_scale, zero) r = DequantizeLinear(t, last_scale, zero)",
}


def weights(*shape):
    """Of 7 bits: without VNNI, the source would saturate larger sums on onnxruntime."""
    return integers(np.int8, *shape, low=-63, high=63)


def chain(steps, zero, batch=2):
    """Quantized inputs followed by the named steps, and feeds for that model."""
    names = ["first", *(f"r{index}" for index in range(len(steps) - 1)), "y"]
    body = []
    for step, a, r in zip(steps, names, names[1:], strict=False):
        own = {"a": a, "r": r, "t": f"{r}_inner"}
        body.append(re.sub(r"\b[art]\b", lambda found, own=own: own[found[0]], STEPS[step]))
    column_scales = np.linspace(0.002, 0.004, 8, dtype="f4")
    model = parse(
        f"""(float[{batch},8,8,8] x, float[{batch},8,8,8] x2) => (float[?,8,8,8] y) {{
            q = QuantizeLinear(x, scale, zero)
            first = DequantizeLinear(q, scale, zero)
            q2 = QuantizeLinear(x2, other_scale, zero)
            other = DequantizeLinear(q2, other_scale, zero)
            kernels = DequantizeLinear<axis=0>(kernel_steps, column_scales)
            planes = DequantizeLinear<axis=0>(plane_steps, column_scales)
            matrix = DequantizeLinear<axis=1>(matrix_steps, column_scales)
            bias = DequantizeLinear<axis=0>(bias_steps, bias_scales)
            {" ".join(body)}
        }}""",
        opset=21,
        zero=zero,
        scale=np.float32(0.0213457),
        other_scale=np.float32(0.0171713),
        last_scale=np.float32(0.0313791),
        column_scales=column_scales,
        bias_scales=column_scales * np.float32(0.0213457),
        kernel_steps=weights(8, 8, 3, 3),
        plane_steps=weights(8, 1, 3, 3),
        matrix_steps=weights(8, 8),
        bias_steps=integers(np.int32, 8, low=-9000, high=9000),
        low=np.float32(-0.3331),
        high=np.float32(0.7773),
        factors=floats(8, 1, 1),
        gains=floats(8),
        twice=np.float32([1, 1, 2, 2]),
        order=[3, 1, 2, 0, 7, 7, 5, 4],
        pads=[0, 0, 1, 1, 0, 0, 2, 1],
        starts=[0] * 4,
        stops=[2, 8, 8, 8],
        middle=[0, 4, 0, 0],
        middle_stops=[2, 12, 8, 8],
        odd=range(1, 16, 2),
        rows=[2],
    )
    return model, {"x": floats(2, 8, 8, 8), "x2": floats(2, 8, 8, 8, seed=1)}


def random_chain(seed):
    choice = random.Random(seed)
    steps = choice.choices(list(STEPS), k=choice.randint(2, 3))
    steps += ["quantize"] * choice.randint(0, 1)
    return steps, choice.choice(ZERO_POINTS), choice.choice([2, "N"])


def as_written(model, feeds):
    """onnxruntime's results without its own rewrites, which move quantizers."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    source = model.SerializeToString() if hasattr(model, "graph") else model
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def executed(path, *kinds):
    """The element type in which OpenVINO runs each layer of these kinds."""
    compiled = openvino_core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    facts = [node.get_rt_info() for node in compiled.get_runtime_model().get_ordered_ops()]
    return [f["runtimePrecision"].astype(str) for f in facts if f["layerType"].astype(str) in kinds]
