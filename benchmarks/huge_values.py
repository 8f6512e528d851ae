"""Look for small ONNX files that exhaust time or memory.

    python benchmarks/huge_values.py [OPERATOR]...

Takes one of ONNX's own test cases for each operator, and makes one number in it huge: an integer
attribute, an integer input (as a constant), or an input's dimension. Each variant must convert or
be refused, under a cap on memory and time. It prints those that are not.
"""

import copy
import os
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from onnx import AttributeProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import graphport

HUGE = 10**9
MAX_BYTES, MAX_SECONDS = 2 << 30, 10


def with_constants(model, arrays, chosen):
    model = copy.deepcopy(model)
    for index in chosen:
        name = model.graph.input[index].name
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(arrays[index]), name))
    return model


def variants(model, arrays):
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


def cases(wanted):
    with warnings.catch_warnings(action="ignore"):
        found = collect_testcases(None)
    richest = {}
    for case in sorted(found, key=lambda case: len(case.model.graph.node[0].attribute)):
        arrays, kind = case.data_sets[0][0], case.model.graph.node[0].op_type
        plain = all(isinstance(array, np.ndarray | np.generic) for array in arrays)
        if plain and len(case.model.graph.node) == 1 and (not wanted or kind in wanted):
            richest[kind] = case.model, list(map(np.asarray, arrays))
    return sorted(richest.items())


if __name__ == "__main__":
    tried = failed = 0
    with tempfile.TemporaryDirectory() as name:
        source = Path(name, "source.onnx")
        outputs = [Path(name, "out.xml"), Path(name, "out.onnx")]
        for output in outputs:  # So that each child finds the plugins imported.
            graphport.convert(Path(__file__).parents[1] / "examples/demo/upscaler.onnx", output)
        for kind, (model, arrays) in cases(sys.argv[1:]):
            for label, changed in variants(model, arrays):
                source.write_bytes(changed.SerializeToString())
                for output in outputs:
                    tried += 1
                    if found := problem(source, output):
                        failed += 1
                        print(f"{kind} to {output.suffix}, huge {label}: {found}", flush=True)
    print(f"{failed} of {tried} conversions failed")
    sys.exit(failed > 0)
