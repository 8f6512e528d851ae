"""Look for small files that exhaust time or memory.

    python benchmarks/huge_values.py onnx|caffe|tf [OPERATOR]...

Takes a test case of each operator, and makes one number in it huge: an attribute, an integer
constant or a dimension. Each variant must convert or be refused, on both targets, under a cap on
memory and time. It prints those that are not.
"""

import copy
import multiprocessing
import os
import re
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

import graphport

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

HUGE = 10**9
MAX_BYTES, MAX_SECONDS = 2 << 30, 10


def with_constants(model, arrays, chosen):
    from onnx import numpy_helper

    model = copy.deepcopy(model)
    for index in chosen:
        name = model.graph.input[index].name
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(arrays[index]), name))
    return model


def onnx_variants(model, arrays):
    from onnx import AttributeProto

    everything = range(len(arrays))
    integers = [index for index in everything if arrays[index].dtype in (np.int32, np.int64)]
    for fixed in ([index for index in integers if index], everything):
        kind = "all constant" if fixed is everything else "with inputs"
        for index, attribute in enumerate(model.graph.node[0].attribute):
            if attribute.type in (AttributeProto.INT, AttributeProto.INTS):
                changed = with_constants(model, arrays, fixed)
                twin = changed.graph.node[0].attribute[index]
                if attribute.ints:
                    twin.ints[:] = [HUGE] * len(twin.ints)
                elif attribute.type == AttributeProto.INT:
                    twin.i = HUGE
                yield f"{attribute.name}, {kind}", changed
        for index in set(integers) & set(fixed):
            huge = [*arrays[:index], np.full_like(arrays[index], HUGE), *arrays[index + 1 :]]
            yield f"input {index}, {kind}", with_constants(model, huge, fixed)
    for size in {size for array in arrays for size in array.shape}:
        for fixed in ([], [index for index in integers if index]):
            changed = with_constants(model, arrays, fixed)
            for info in changed.graph.input:
                for dim in info.type.tensor_type.shape.dim:
                    dim.dim_value = HUGE if dim.dim_value == size else dim.dim_value
            yield f"the size {size}, {len(fixed)} constant", changed


def onnx_files():
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        found = collect_testcases(None)
    richest = {}
    for case in sorted(found, key=lambda case: len(case.model.graph.node[0].attribute)):
        arrays, nodes = case.data_sets[0][0], case.model.graph.node
        if len(nodes) == 1 and all(isinstance(item, np.ndarray | np.generic) for item in arrays):
            richest[nodes[0].op_type] = case.model, list(map(np.asarray, arrays))
    for kind, (model, arrays) in sorted(richest.items()):
        for label, changed in onnx_variants(model, arrays):
            yield kind, label, {"m.onnx": changed.SerializeToString()}


def caffe_files():
    from tests.caffe import caffe_fork_cases, caffe_models

    seen = set()
    for name, case in (caffe_models.recorded() | caffe_fork_cases.CASES).items():
        kind, text = name.partition("-")[0], case.prototxt
        changes = [(m[1], text[: m.start(2)] + str(HUGE) + text[m.end(2) :]) for m in numbers(text)]
        changes += [(f"dim {n}", text.replace(f"dim: {n} ", f"dim: {HUGE} ")) for n in range(1, 9)]
        for label, changed in changes:
            if (kind, label) not in seen and changed != text:
                seen.add((kind, label))
                weights = {"m.caffemodel": case.caffemodel} if case.caffemodel else {}
                yield kind, label, {"m.prototxt": changed.encode(), **weights}


def numbers(text):
    return re.finditer(r"(\w+): (\d+)\b(?!\.)", text)


def tf_variants(graph, kind):
    from tests.tf.tf_graphs import tf

    for index, node in enumerate(graph.node):
        for name, value in node.attr.items():
            changed = copy.deepcopy(graph)
            twin = changed.node[index].attr[name]
            if value.HasField("tensor") and value.tensor.dtype in (tf.int32, tf.int64):
                huge = np.full_like(tf.make_ndarray(value.tensor), HUGE)
                twin.tensor.CopyFrom(tf.make_tensor_proto(huge))
            elif node.op == kind and value.HasField("i"):
                twin.i = HUGE
            elif node.op == kind and value.list.i:
                twin.list.i[:] = [n if n == 1 else HUGE for n in value.list.i]
            else:
                continue
            yield f"{node.name}.{name}", changed
    fed = [index for index, node in enumerate(graph.node) if node.op == "Placeholder"]
    for size in {dim.size for index in fed for dim in graph.node[index].attr["shape"].shape.dim}:
        changed = copy.deepcopy(graph)
        for dim in (dim for index in fed for dim in changed.node[index].attr["shape"].shape.dim):
            dim.size = HUGE if dim.size == size else dim.size
        yield f"the size {size}", changed


def tf_files():
    from tf.operators.test_each_operator import CASES

    for kind, case in {case.op_type: case for case in CASES}.items():
        for label, changed in tf_variants(case.build(False)[0].as_graph_def(), kind):
            yield kind, label, {"m.pb": changed.SerializeToString()}


def write_variants(frontend, wanted, root):
    """A folder for each variant. Returns each one's description and main file."""
    written = []
    for kind, label, files in FILES[frontend]():
        if not wanted or kind in wanted:
            (folder := root / str(len(written))).mkdir()
            for name, data in files.items():
                (folder / name).write_bytes(data)
            written.append((f"{kind}, huge {label}", folder / next(iter(files))))
    return written


def problem(source, output):
    """Converts in a child process, and tells what went wrong there."""
    if (child := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (MAX_SECONDS, MAX_SECONDS))
        resource.setrlimit(resource.RLIMIT_FSIZE, (MAX_BYTES, MAX_BYTES))
        try:
            graphport.convert(source, output)
        except graphport.Error as error:
            os._exit(isinstance(error.__cause__, MemoryError | OSError))
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {0: "", 1: "out of memory or disk"}.get(status, "out of time")


FILES = {"onnx": onnx_files, "caffe": caffe_files, "tf": tf_files}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        with multiprocessing.Pool(1) as pool:  # The frameworks would use up the children's memory.
            variants = pool.apply(write_variants, (sys.argv[1], sys.argv[2:], Path(name)))
        outputs = [Path(name, "out.xml"), Path(name, "out.onnx")]
        graphport.Context().plugins.extractors(sys.argv[1])  # Import once, not in each child.
        for output in outputs:
            graphport.convert(ROOT / "examples/demo/upscaler.onnx", output)
        failed = 0
        for label, source in variants:
            for output in outputs:
                if found := problem(source, output):
                    failed += 1
                    print(f"{label}, to {output.suffix}: {found}", flush=True)
    print(f"{failed} of {2 * len(variants)} conversions failed")
    sys.exit(failed > 0)
