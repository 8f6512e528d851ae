"""ONNX models with large matrices, and what the runtimes make of their conversions."""

import random
from collections import Counter

import numpy as np
import onnx

from tests.onnx.onnx_models import floats, parse
from tests.support.runtimes import openvino_core, run_ir

TOKENS = {"ids": np.array([[3, 0, 95, -1, 40]])}


def language_model(table=None, head=None, width=64):
    """An embedding, two layers, and a head that is by default a transposed copy of the first."""
    table = floats(96, width) if table is None else table
    text = """(int64[1,N] ids) => (float[1,N,96] y) {
        x = Gather(table, ids)
        wide = MatMul(x, up)
        active = Tanh(wide)
        narrow = MatMul(active, down)
        h = Add(x, narrow)
        y = MatMul(h, head)
    }"""
    layers = {"up": floats(width, 128) / 8, "down": floats(128, width) / 8}
    return parse(text, table=table, head=table.T if head is None else head, **layers)


def random_layers(seed):
    """A chain of products and lookups whose weights come in every layout, some of them twice."""
    draw, weights, lines = random.Random(seed), {}, []

    def matrix(rows, columns):
        """The name of a tensor of this shape."""
        name, turned = f"w{len(weights)}", draw.random() < 0.4
        shape = (columns, rows) if turned else (rows, columns)
        values = floats(*shape, seed=len(weights)) / rows**0.5
        for other, earlier in weights.items():
            if earlier.shape == shape and not turned and draw.random() < 0.3:
                return other
            if earlier.shape in (shape, shape[::-1]) and draw.random() < 0.6:
                values = earlier.T if earlier.T.shape == shape else earlier
        weights[name] = values
        lines.extend([f"{name}t = Transpose({name})"] * turned)
        return f"{name}t" if turned else name

    sizes = draw.sample([8, 17, 32, 48, 64, 100, 128, 256], 3)
    width, rank = draw.choice(sizes), draw.choice([1, 2, 2, 3])
    ids = np.array([5, -2, 0, 7, 1, 3][: [1, 3, 6][rank - 1]]).reshape([(), 3, (2, 3)][rank - 1])
    lines.append(f"x0 = Gather({matrix(draw.choice(sizes), width)}, ids)")
    for i in range(count := draw.randint(1, 5)):
        new, kind = draw.choice(sizes), draw.choice(["plain", "biased", "gemm", "branch"])
        weights[f"b{i}"] = floats(new, seed=i)
        if kind == "gemm" and rank == 2:
            flip = draw.randint(0, 1)
            operands = f"x{i}, {matrix(*(width, new)[:: 1 - 2 * flip])}, b{i}"
            lines.append(f"p{i} = Gemm<transB={flip}, alpha={draw.choice([1.0, 0.5])}>({operands})")
        elif kind == "branch":
            first, second = (f"MatMul(x{i}, {matrix(width, new)})" for _ in range(2))
            lines.append(
                f"p{i} = If(flag) <then_branch = a () => (a{i}) {{ a{i} = {first} }},"
                f" else_branch = e () => (e{i}) {{ e{i} = {second} }}>"
            )
        else:
            lines.append(f"m{i} = MatMul(x{i}, {matrix(width, new)})")
            lines.append(f"p{i} = {'Add' if kind == 'biased' else 'Mul'}(m{i}, b{i})")
        lines.append(f"x{i + 1} = Tanh(p{i})")
        width = new
    shape = ["", "[N]", "[B,N]"][rank - 1]
    result = f"float[{['', 'N,', 'B,N,'][rank - 1]}{width}] x{count}"
    text = f"(int64{shape} ids, bool flag) => ({result}) {{ {' '.join(lines)} }}"
    return parse(text, **weights), {"ids": ids, "flag": np.array(draw.random() < 0.5)}


def _session(path, optimized=None, exact=False):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.optimized_model_filepath = str(optimized or "")
    if exact:
        options.add_session_config_entry("session.qdq_matmulnbits_accuracy_level", "1")
    return onnxruntime.InferenceSession(path, options)


def run_exactly(path, feeds):
    """With activations that are not rounded."""
    if path.suffix == ".xml":
        return run_ir(path, feeds)
    session = _session(path, exact=True)
    arrays = session.run(None, {port.name: feeds[port.name] for port in session.get_inputs()})
    return {port.name: array for port, array in zip(session.get_outputs(), arrays, strict=True)}


def executed_weights(path):
    """How many products the runtime computes from weights of each width in bits."""
    if path.suffix == ".xml":
        compiled = openvino_core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        layers = compiled.get_runtime_model().get_ops()
        products = (n for n in layers if n.get_rt_info()["layerType"] == "FullyConnected")
        return Counter(node.input(1).get_element_type().bitwidth for node in products)
    _session(path, optimized := path.with_name("optimized.onnx"))
    nodes = onnx.load(optimized).graph.node
    assert "DequantizeLinear" not in [node.op_type for node in nodes]
    bits = [
        a.i for n in nodes if n.op_type == "MatMulNBits" for a in n.attribute if a.name == "bits"
    ]
    return Counter(bits + [32 for node in nodes if node.op_type in ("MatMul", "Gemm")])


def weight_bytes(path):
    if path.suffix == ".xml":
        return path.with_suffix(".bin").stat().st_size
    return sum(len(tensor.raw_data) for tensor in onnx.load(path).graph.initializer)
