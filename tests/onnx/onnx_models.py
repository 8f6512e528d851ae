"""Small ONNX models, written in ONNX's text syntax or node by node."""

from pathlib import Path

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

import graphport
from tests.support.runtimes import assert_runs, assert_same, convert, run, run_onnx, save


def write(folder, model, name="source.onnx"):
    onnx.save(model, Path(folder, name))
    return Path(folder, name)


def parse(text, opset=17, **weights):
    """A model from the text of its graph, with the keyword arrays as initializers."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "custom" : 1]> model {text}'
    )
    for name, array in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


class Fixed:
    """Marks an input of `single_node` as an initializer."""

    def __init__(self, values, dtype=None):
        self.array = np.asarray(values, dtype)


def single_node(op_type, *inputs, opset=21, outputs=1, dynamic=False, **attributes):
    """A model of one node, and its feeds. Inputs are arrays, `Fixed` arrays or None."""
    names = ["" if item is None else f"x{index}" for index, item in enumerate(inputs)]
    pairs = list(zip(names, inputs, strict=True))
    feeds = {name: item for name, item in pairs if isinstance(item, np.ndarray)}
    results = [f"y{index}" for index in range(outputs)]
    declared = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(array.dtype),
            [None] * array.ndim if dynamic and name == "x0" else array.shape,
        )
        for name, array in feeds.items()
    ]
    graph = helper.make_graph(
        [helper.make_node(op_type, names, results, name="subject", **attributes)],
        "single",
        declared,
        [onnx.ValueInfoProto(name=name) for name in results],
        [numpy_helper.from_array(i.array, name) for name, i in pairs if isinstance(i, Fixed)],
    )
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), feeds


def floats(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape), np.float32)


def assert_valid(path, opset):
    """The file has this opset and the IR version that was released with it, and ONNX accepts it."""
    model = onnx.load(path)
    assert [entry.version for entry in model.opset_import if not entry.domain] == [opset]
    assert model.ir_version == helper.find_min_ir_version_for([helper.make_opsetid("", opset)])
    onnx.checker.check_model(model, full_check=True)


def assert_example(example, folder, opset):
    """In this opset, onnxruntime gives what NumPy does on each of its runs. Returns the path."""
    graph, feeds = example.graph(), example.feeds()
    results = (graphport.evaluate(graph, list(given.values())) for given in feeds)
    path = save(graph, folder, "onnx", opset=opset)
    assert_valid(path, opset)
    assert_runs(path, feeds, [dict(zip(graph.output_types, r, strict=True)) for r in results])
    return path


def assert_converts(model, feeds, folder, target, **options):
    """The converted model gives what onnxruntime gives for the source. Returns its path."""
    converted = convert(write(folder, model), folder, target, **options)
    assert_same(run(converted, feeds), run_onnx(model.SerializeToString(), feeds))
    return converted
