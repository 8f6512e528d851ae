"""Plant a fault in each public model, and see whether --blame names its node and step.

    python benchmarks/blame.py [--only NAME] [--seed N] [FOLDER]

A seeded node's result is scaled by 0.8, in its extractor or in a pass of one of the three phases,
by turns. If verification does not notice that, another node is drawn.
"""

import argparse
import dataclasses
import functools
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from cases import DEFAULT_FOLDER, cases_in, feeds_of, source_of

import graphport
import graphport_ops as ops

PLACES = ("extractor", "front", "middle", "back")
FACTOR = 0.8
DRAWS = 4


class Fault:
    """A plugin that spoils the tensor of one source node."""

    def __init__(self, place, maker, tensor, extractor):
        self.place, self.maker, self.tensor, self.extractor = place, maker, tensor, extractor

    @graphport.hookimpl
    def graphport_extractors(self):
        @functools.wraps(self.extractor.function)
        def extract(b, *inputs, **attributes):
            ports = b.finish(self.extractor.function(b, *inputs, **attributes))
            if b.name == self.maker.name:
                index = list(self.maker.outputs).index(self.tensor)
                ports[index] = b.add(ops.Multiply(), ports[index], FACTOR)
            return ports

        planted = dataclasses.replace(self.extractor, function=extract, overrides=True)
        return [planted] if self.place == "extractor" else []

    @graphport.hookimpl
    def graphport_passes(self):
        def run(graph, context):
            for node in graph.nodes():
                for port in node.out_ports:
                    if self.tensor in port.names:
                        port.insert(ops.Multiply(), FACTOR)

        return [] if self.place == "extractor" else [graphport.Pass("planted", run, self.place)]


class Survivors:
    """A plugin that notes the computed float tensors that are still named in the result."""

    @graphport.hookimpl
    def graphport_after_convert(self, graph):
        self.names = []
        varying = set(graph.inputs)
        for node in graph.nodes():
            if any(source.node in varying for source in node.sources):
                varying.add(node)
                floats = [port for port in node.out_ports if port.dtype.is_float]
                self.names += [port.names[0] for port in floats if len(port.names) == 1]


def options_of(case):
    if not (case / "give-shapes").exists():
        return {}
    return {"inputs": [f"{name}{list(array.shape)}" for name, array in feeds_of(case).items()]}


def try_case(case, place, seed, output):
    path, options, survivors = source_of(case), options_of(case), Survivors()
    graphport.convert(path, output, plugins=[survivors], **options)
    context = graphport.Context(options)
    source = context.read(path)
    names = [name for name in survivors.names if name in source.producers]
    for tensor in random.Random(seed).sample(names, min(DRAWS, len(names))):
        maker = source.producers[tensor]
        extractor = context.plugins.extractor(context.frontend, maker.op_type, maker.version)
        plugins, started = [Fault(place, maker, tensor, extractor)], time.perf_counter()
        try:
            graphport.convert(path, output, verify=True, blame=True, plugins=plugins, **options)
        except graphport.MismatchError as error:
            blame = error.report.findings["verify"].blame
            step = maker.op_type if place == "extractor" else "planted"
            right = (blame.node, [found.name for found in blame.steps]) == (maker.name, [step])
            lines = [f"{maker.label}, {time.perf_counter() - started:.0f} s"]
            return ("right", lines) if right else ("wrong", lines + blame.lines())
    return "unnoticed", []


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", nargs="?", type=Path, default=DEFAULT_FOLDER)
    parser.add_argument("--only", default="")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    outcomes = Counter()
    for index, case in enumerate(cases_in(arguments.folder)):
        if arguments.only not in case.name:
            continue
        place = PLACES[(index + arguments.seed) % len(PLACES)]
        with tempfile.TemporaryDirectory() as folder:
            try:
                outcome, lines = try_case(case, place, arguments.seed, Path(folder, "m.xml"))
            except graphport.Error as error:
                outcome, lines = "not verified", [error.cause]
        outcomes[outcome] += 1
        print(f"{case.name:28}{place:11}{outcome:14}" + "\n    ".join(lines), flush=True)
    print(dict(outcomes))


if __name__ == "__main__":
    main()
