"""Measure how far correct runtimes disagree, which is what verify's tolerances must allow.

    python benchmarks/tolerances.py [--seeds N] [--half] MODEL.onnx...

For each model, prints the median and the worst error over N seeds of three trials each, in
verify's own measure: between the source on onnxruntime and its IR on OpenVINO, and between
onnxruntime with and without its optimiser. For a quantized model it adds the worst stage of
each seed. With --half, the model is first made all f16.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import graphport
from graphport_verify.comparing.inexactness import inexactness
from graphport_verify.comparing.metrics import QUANTIZED, measure, tolerance_for
from graphport_verify.inputs.shapes import candidate_shapes, valid_shapes_first
from graphport_verify.inputs.values import InputGenerator
from graphport_verify.running.sessions import RemoteSession


def unoptimised(path):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def in_half_precision(path, folder):
    from onnxruntime.transformers.float16 import convert_float_to_float16

    onnx.save(convert_float_to_float16(onnx.load(path), keep_io_types=True), folder / path.name)
    return folder / path.name


def usable_shapes(graph, maker, session):
    usable = []
    for shapes in valid_shapes_first(graph, candidate_shapes(graph.input_types)):
        try:
            session.run(None, maker.make(shapes, 0))
        except Exception:
            continue
        usable.append(shapes)
        if len(usable) == 2:
            break
    return usable


def report(path, seeds, folder):
    converted = graphport.convert(path, folder / "model.xml").files[0]
    graph, plain, context = graphport.load(path), unoptimised(path), graphport.Context()
    tolerances = [tolerance_for(inexact) for inexact in inexactness(graph)]
    sizes = usable_shapes(graph, InputGenerator(graph, 0), plain)
    errors = {"OpenVINO": [], "itself": []}
    with (
        RemoteSession(path, None, context) as source,
        RemoteSession(converted, None, context) as ir,
    ):
        assert list(source.interface.inputs) == list(ir.interface.inputs)
        for seed, trial in np.ndindex(seeds, 3):
            feeds = InputGenerator(graph, seed).make(sizes[-1 if trial else 0], trial)
            expected = source.run(feeds)
            for name, got in (("OpenVINO", ir.run(feeds)), ("itself", plain.run(None, feeds))):
                errors[name].append(max(d.error for d in map(measure, got, expected, tolerances)))
    if tolerances[0] is QUANTIZED:
        runs = (graphport.convert(path, converted, verify=True, seed=n) for n in range(seeds))
        errors["stages"] = [max(s.worst.error for s in r.findings["verify"].stages) for r in runs]
    figures = [f"{k} {statistics.median(v):.1e} / {max(v):.1e}" for k, v in errors.items()]
    print(path.stem, tolerances[0].precision, *figures, sep="\t", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--half", action="store_true")
    arguments = parser.parse_args()
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as scratch:
            chosen = in_half_precision(model, Path(scratch)) if arguments.half else model
            report(chosen, arguments.seeds, Path(scratch))
