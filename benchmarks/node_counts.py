"""Count the nodes of our ONNX output and of onnxslim's, for the public ONNX models.

    python benchmarks/node_counts.py --onnxslim PATH/TO/bin/onnxslim [FOLDER]

Nodes of nested graphs count; Constant nodes do not. Exits 1 if our sum misses the target.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import onnx
from cases import DEFAULT_FOLDER, cases_in, source_of

import graphport

TARGET = 1.05


def count(graph):
    bodies = [a.g for node in graph.node for a in node.attribute if a.HasField("g")]
    return sum(node.op_type != "Constant" for node in graph.node) + sum(map(count, bodies))


def counts(source, onnxslim):
    with tempfile.TemporaryDirectory() as scratch:
        slimmed, ours = Path(scratch, "slimmed.onnx"), Path(scratch, "ours.onnx")
        subprocess.run([onnxslim, source, slimmed], check=True, stdout=subprocess.DEVNULL)
        graphport.convert(source, ours)
        return [count(onnx.load(path).graph) for path in (source, slimmed, ours)]


def show(name, source, slimmed, ours):
    print(f"{name:20}{source:8}{slimmed:10}{ours:11}{ours / slimmed:7.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER / "onnx")
    parser.add_argument("--onnxslim", default="onnxslim", help="the command to compare with")
    arguments = parser.parse_args()
    print(f"{'model':20}{'source':>8}{'onnxslim':>10}{'graphport':>11}{'ratio':>7}")
    rows = []
    for case in cases_in(arguments.folder):
        rows.append(counts(source_of(case), arguments.onnxslim))
        show(case.name, *rows[-1])
    source, slimmed, ours = map(sum, zip(*rows, strict=True))
    show("sum", source, slimmed, ours)
    sys.exit(ours > TARGET * slimmed)
