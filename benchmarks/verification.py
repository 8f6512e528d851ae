"""Count verification's false alarms on right conversions, and the planted faults that it finds.

    python benchmarks/verification.py [--seeds N] [--faults N] [--only REGEX] [FOLDER]...

A folder holds cases, TF2 SavedModels, or what seeded_detectors.py wrote. Each model's IR is
verified with each seed, and its ONNX with seed 0. Then faults are planted in it, one at a time, and
the ONNX file is verified with seed 0. A model that is slow to verify gets a quarter as many.

The peer is one random input, of the case's shapes, and numpy.allclose(rtol=1e-3, atol=1e-4).
A fault is set aside if the file has the same bytes as without it, or algebra shows it harmless.
"""

import argparse
import filecmp
import re
import tempfile
import zlib
from collections import Counter
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from cases import DEFAULT_FOLDER, cases_in, feeds_of, source_of
from planting import KINDS, is_harmless, plant
from seeded_detectors import OUTPUTS

import graphport
from graphport_verify.comparing.outputs import compare_outputs
from graphport_verify.inputs.trials import make_plan
from graphport_verify.running.adaptation import Adaptation
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure

SLOW_NODES, SLOW_BYTES, SLOW_PIXELS = 1500, 20e6, 250 * 250


class Resident:
    """Its process stays, so that a runtime is imported once for all of a model's files."""

    def release(self):
        if self._process is None or self._process.poll() is not None:
            super().release()

    def __exit__(self, *exception):
        super().release()


class Source(Resident, Reference):
    pass


class Converted(Resident, RemoteSession):
    pass


def models(folder):
    """Each one's name, file, options and real inputs."""
    cases = cases_in(folder)
    for case in cases:
        feeds, options = feeds_of(case), {}
        if (case / "give-shapes").exists():
            options["inputs"] = [graphport.InputSpec(n, a.shape) for n, a in feeds.items()]
        yield f"{case.parent.name}/{case.name}", source_of(case), options, feeds
    for path in sorted(folder.glob("*/saved_model")) if not cases else ():
        yield path.parent.name, path, {}, None
    for path in sorted(folder.glob("*/model.ckpt.index")):
        yield path.parent.name, path.with_suffix(".meta"), {"outputs": OUTPUTS}, None


def random_input(like, random):
    """Normal floats, and integers up to the case's largest. Settings keep their values."""

    def values(array):
        if array.size <= 4 or array.dtype.kind == "b":
            return array
        if array.dtype.kind == "f":
            return random.standard_normal(array.shape)
        return random.integers(array.min(), int(array.max()) + 1, array.shape)

    return {name: np.asarray(values(array), array.dtype) for name, array in like.items()}


def is_close(session, feeds, expected):
    try:
        pairs = zip(session.run(feeds), expected, strict=True)
    except RuntimeFailure:
        return False
    return all(a.shape == b.shape and np.allclose(a, b, 1e-3, 1e-4, True) for a, b in pairs)


def written(graph, path):
    graphport.optimize(graph)
    return graphport.save(graph, path).files[0]


def run(name, path, options, like, folder, arguments, counts):
    context = graphport.Context(options)
    adaptation = Adaptation(path, context)
    graph = adaptation.graph
    right = [written(graph.copy(), folder / "right.onnx")]
    right += [written(graph.copy(), folder / "right.xml")] if arguments.seeds else []
    with (
        Source(path, adaptation, context) as source,
        Converted(right[0], None, context) as onnx,
        Converted(right[-1], None, context) as ir,
    ):
        for seed in reversed(range(max(arguments.seeds, 1))):
            plan = make_plan(source, context.scratch(seed=seed))
            for session, file in (
                [(ir, right[-1]), (onnx, right[0])][: 1 if seed else 2] if arguments.seeds else ()
            ):
                if session.interface.inner == frozenset():
                    session.load(file, None)  # Its stages were compared, which left it cut.
                verdict = compare_outputs(source, session, context, plan)
                counts["verdicts", verdict.headline] += 1
                if not (verdict.passed and verdict.conclusive) or arguments.verbose:
                    print(name, file.suffix, f"seed {seed}", *verdict.lines(), sep="\n  ")
        if not arguments.faults:
            return
        random = np.random.default_rng([arguments.fault_seed, zlib.crc32(name.encode())])
        feeds = random_input(like or plan.trials[1].feeds, random)
        source.fetch(graph.output_types)
        expected = source.run(feeds)
        onnx.load(right[0], None)
        # Where it rejects the right model too, it tells nothing.
        peer_works = is_close(onnx, feeds, expected)
        pixels = max(
            array.size / 3 if array.shape[1:2] == (3,) else array.size for array in feeds.values()
        )
        size = right[0].stat().st_size
        is_slow = len(graph) > SLOW_NODES or size > SLOW_BYTES or pixels > SLOW_PIXELS or not like
        count, first = -(-arguments.faults // (4 if is_slow else 1)), random.integers(len(KINDS))
        kinds = islice(cycle(KINDS), first, first + 3 * len(KINDS) + count)
        faults = ((kind, fault) for kind in kinds if (fault := plant(graph, kind, random)))
        for kind, (faulty, node) in faults:
            harmless = is_harmless(kind, node, graph)
            try:
                file = written(faulty, folder / "faulty.onnx")
            except graphport.Error:
                continue
            outcome, by_peer = "set aside", False
            if not (harmless or filecmp.cmp(file, right[0], shallow=False)):
                onnx.load(file, None)
                by_peer = peer_works and not is_close(onnx, feeds, expected)
                verdict = compare_outputs(source, onnx, context, plan)
                outcome = "missed" if verdict.passed else "found"
            counts[kind.__name__, outcome] += 1
            counts[kind.__name__, "peer"] += by_peer
            worst = (
                max((o.worst.error for o in verdict.outputs if o.differences), default=np.inf)
                if outcome != "set aside"
                else 0
            )
            print(name, kind.__name__, node.label, outcome, f"{worst:.0e}", by_peer, sep="\t")
            if not (count := count - 1):
                return


def summarize(counts):
    print({key[1]: count for key, count in counts.items() if key[0] == "verdicts"})
    columns = ("set aside", "found", "missed", "peer")
    rows = {kind.__name__: [counts[kind.__name__, c] for c in columns] for kind in KINDS}
    rows["all"] = np.sum(list(rows.values()), 0).tolist()
    print("fault", *columns, sep="\t")
    for name, row in rows.items():
        print(name, *row, sep="\t")
    _, found, missed, peer = rows["all"]
    if found + missed:
        print(f"found {found / (found + missed):.1%}; the peer {peer / (found + missed):.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[DEFAULT_FOLDER])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--faults", type=int, default=8, help="for each model")
    parser.add_argument("--fault-seed", type=int, default=0)
    parser.add_argument("--only", default="")
    parser.add_argument("--verbose", action="store_true", help="print every verdict")
    arguments, counts = parser.parse_args(), Counter()
    for model in (model for folder in arguments.folders for model in models(folder)):
        if re.search(arguments.only, model[0]):
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    run(*model, Path(scratch), arguments, counts)
                except graphport.Error as error:
                    print(model[0], "cannot be verified:", error.cause)
                print(model[0], "done", flush=True)
    summarize(counts)
