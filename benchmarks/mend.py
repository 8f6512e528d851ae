"""Disable each work-around in turn, and see what --mend makes of the defects that it declares.

    python benchmarks/mend.py [--only NAME] [--verbose]

This file is also the plugin that reads a defect's example as a source, and runs it with NumPy.
It takes the defects that are declared for the installed runtimes. Each is verified on its own
inputs, or on seeded ones if it needs two runs.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from importlib.metadata import version
from pathlib import Path

import numpy as np

import graphport
from graphport_ops.workarounds import Workaround

SUFFIXES = {"OpenVINO": ".xml", "onnxruntime": ".onnx"}
SECONDS = 150


def is_example(path):
    return path.suffix == ".example"


def example_in(path, context):
    """The graph, and a name for each tensor."""
    name, index = path.read_text().split()
    graph = context.plugins.passes[name].defects[int(index)].example.graph()
    ports = (port for node in graph.nodes() for port in node.out_ports)
    names = {port: f"t{number}" for number, port in enumerate(ports)}
    return graph, names | {node.out_port(): node.name for node in graph.inputs}


def read(path, context):
    graph, names = example_in(path, context)
    nodes, constants = [], {}
    for number, node in enumerate(graph.nodes()):
        op, inputs = node.op, [names[port] for port in node.sources]
        outputs = [names[port] for port in node.out_ports]
        if isinstance(op, graphport.Constant):
            constants[outputs[0]] = op.tensor
        elif isinstance(op, graphport.Result):
            nodes.append(graphport.SourceNode(node.name, "Output", inputs, [node.name]))
        elif not isinstance(op, graphport.Parameter):
            name = f"{op.type_name}{number}"
            nodes.append(graphport.SourceNode(name, "Operator", inputs, outputs, {"op": op}))
    types = graph.input_types
    return graphport.SourceGraph([*types], [*graph.output_types], nodes, constants, types)


@graphport.extractor("Operator")
def operator(b, *inputs, op):
    return b.add_node(op, *inputs).out_ports


@graphport.extractor("Output")
def output(b, x):
    return x


class NumPySession:
    def __init__(self, path, wanted, context):
        self.interface = wanted
        self._graph, self._names = example_in(path, context)

    def run(self, feeds):
        values = dict(feeds)
        for node in self._graph.nodes():
            arrays = [values[self._names[port]] for port in node.sources]
            if isinstance(node.op, graphport.Result):
                values[node.name] = arrays[0]
            elif isinstance(node.op, graphport.Constant):
                values[self._names[node.out_port()]] = node.op.tensor.array()
            elif not isinstance(node.op, graphport.Parameter):
                names = map(self._names.get, node.out_ports)
                values |= zip(names, node.evaluate(arrays), strict=True)
        return [values[name] for name in self.interface.outputs]


@graphport.hookimpl
def graphport_frontends():
    return [graphport.Frontend("example", is_example, read)]


@graphport.hookimpl
def graphport_extractors(frontend):
    return graphport.extractors_in(operator, output) if frontend == "example" else []


@graphport.hookimpl
def graphport_runners():
    return [graphport.Runner("NumPy", is_example, NumPySession, "numpy", "numpy")]


def convert(name, index, defect, folder):
    """The exit status, and what was printed."""
    source, runs = folder / "defect.example", defect.example.feeds()
    source.write_text(f"{name} {index}")
    np.savez(folder / "inputs.npz", **runs[0])
    command = [sys.executable, "-m", "graphport", "convert", source, "--plugin", __file__]
    command += ["-o", folder / f"model{SUFFIXES[defect.runtime]}", "--json"]
    command += ["--disable", name, "--verify", "--mend"]
    command += ["--inputs", folder / "inputs.npz"] if len(runs) == 1 else []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, start_new_session=True, **pipes) as process:
        try:
            printed, errors = process.communicate(timeout=SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None, []
    lines = json.loads(printed)["findings"]["verify"]["lines"] if printed else errors.splitlines()
    return process.returncode, lines


def outcome_of(status, lines):
    if status is None:
        return "hangs"
    if any(line.startswith("Mended") for line in lines):
        return "mended"
    if status != 3:
        return "no fault shows" if status in (0, 4) else "not converted"
    steps = " ".join(line for line in lines if line.split()[0] in ("step", "or"))
    blamed = re.findall(r"the (writer|runtime)[ ,]", steps)
    return f"blames the {' or the '.join(blamed)}" if blamed else "blames another step"


def installed(runtime):
    return ".".join(version(runtime.lower()).split(".")[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--only", default="")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    outcomes = {runtime: Counter() for runtime in SUFFIXES}
    for name, item in sorted(graphport.Context().plugins.passes.items()):
        wanted = isinstance(item, Workaround) and arguments.only in name
        for index, defect in enumerate(item.defects if wanted else ()):
            if defect.runtime not in SUFFIXES or installed(defect.runtime) not in defect.seen_in:
                continue
            outcome, lines = "has state", []
            if not defect.example.graph().variables:
                with tempfile.TemporaryDirectory() as folder:
                    status, lines = convert(name, index, defect, Path(folder))
                outcome = outcome_of(status, lines)
            outcomes[defect.runtime][outcome] += 1
            shown = ["", *lines] if arguments.verbose and outcome != "no fault shows" else []
            print(f"{name:28}{outcome:34}{defect.symptom}" + "\n    ".join(shown), flush=True)
    for runtime, counts in outcomes.items():
        print(runtime, dict(counts))


if __name__ == "__main__":
    main()
