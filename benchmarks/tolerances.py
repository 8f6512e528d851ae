"""Measure how far correct runtimes disagree, which is what verify's tolerances must allow.

    python benchmarks/tolerances.py [--seeds N] [--half] MODEL.onnx...

For each model, prints the median and the worst error over N seeds of the first three trials,
relative to the whole output: between the source on onnxruntime and its IR on OpenVINO, and between
onnxruntime with and without its optimiser. For a quantized model it adds the worst stage of
each seed. With --half, the model is first made all f16.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import onnx
import onnxruntime

import graphport
from graphport_verify.comparing.inexactness import inexactness
from graphport_verify.comparing.metrics import QUANTIZED, measure, tolerance_for
from graphport_verify.inputs.trials import make_plan
from graphport_verify.running.adaptation import Adaptation
from graphport_verify.running.reference import Reference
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


def report(path, seeds, folder):
    converted = graphport.convert(path, folder / "model.xml").files[0]
    plain, context = unoptimised(path), graphport.Context()
    adaptation = Adaptation(path, context)
    tolerances = [tolerance_for(inexact) for inexact in inexactness(adaptation.graph)]
    errors = {"OpenVINO": [], "itself": []}
    with (
        Reference(path, adaptation, context) as source,
        RemoteSession(converted, None, context) as ir,
    ):
        plans = (make_plan(source, context.scratch(seed=seed)) for seed in range(seeds))
        for trial in (trial for plan in plans for trial in plan.trials[:3]):
            feeds, values = trial.feeds, trial.expected.load()[0]
            expected = [values[name] for name in adaptation.graph.output_types]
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
