"""`--save-piece`: the smallest subgraph of the source that still converts wrongly."""

import shlex
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from shutil import copy
from tempfile import mkdtemp

import numpy as np

from graphport import Context, Error, InputSpec, OutputError, Parameter
from graphport_verify.blame.bisection import reproduces
from graphport_verify.comparing.inner_tensors import TensorDiff, Trace
from graphport_verify.inputs.values import Feeds
from graphport_verify.running.adaptation import Sample, without_adapters
from graphport_verify.running.sessions import RemoteSession, RuntimeFailure


@dataclass
class Reproducer:
    files: list[Path]
    inputs: Feeds
    expected: Feeds
    description: str

    def save(self, folder: Path) -> Path:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            _save_arrays(folder / "inputs.npz", self.inputs)
            _save_arrays(folder / "expected.npz", self.expected)
            return [Path(copy(file, folder)) for file in self.files][0]  # noqa: RUF015
        except OSError as error:
            cause = f"cannot save the piece: {error.strerror}"
            raise OutputError(cause, "Give --save-piece another folder.").at(file=folder) from None


def _save_arrays(path: Path, arrays: Feeds) -> None:
    # numpy.savez would take some names, such as 'file', for its own parameters.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)


def find_reproducer(
    culprit: TensorDiff, trace: Trace, session: RemoteSession, target: str, folder: Path
) -> Reproducer | None:
    """Convert ever more of what lies before the tensor, until that reproduces the error."""
    name, suffix = culprit.tensor, trace.context.plugins.writers[target].suffix
    for scratch, sample, feeds, flags in _attempts(name, trace):
        trace.context.progress("looking for the smallest failing piece")
        output = Path(mkdtemp(dir=folder), f"piece{suffix}")
        try:
            report = scratch.scratch(outputs=(name,)).convert(trace.reference.path, output, target)
        except Error:
            continue
        if not trace.is_comparable(name, sample) or not report.inputs.keys() <= feeds.keys():
            continue
        inputs = {key: feeds[key] for key in report.inputs}
        session.load(output, None)
        try:
            (got,) = session.run(inputs)
            diff = trace.diff(name, got, sample)
        except RuntimeFailure as failure:
            diff = trace.failure(name, str(failure))
        if diff.differs or reproduces(diff, culprit):
            count = len(trace.source.needed([name], list(inputs)))
            expected = {name: sample.values[name]}
            description = (
                f"of {count} source node(s), fails on the inputs.npz beside it. "
                f"It was cut with {shlex.join([*flags, '--output', name])}"
            )
            return Reproducer(report.files, inputs, expected, description)
    return None


def _attempts(name: str, trace: Trace) -> Iterator[tuple[Context, Sample, Feeds, list[str]]]:
    """Cuts at fixed sizes, and lastly all that leads to the tensor, with every option."""
    plain = trace.samples[0]
    known = plain.values | plain.feeds
    for cut in _cuts(name, trace, plain):
        specs = tuple(InputSpec(key, known[key].shape) for key in cut)
        texts = (f"{key}[{','.join(map(str, known[key].shape))}]" for key in cut)
        flags = [word for text in texts for word in ("--input", text)]
        yield without_adapters(trace.context).scratch(inputs=specs), plain, known, flags
    yield trace.context, trace.sample, trace.sample.feeds, []


def _cuts(name: str, trace: Trace, sample: Sample) -> Iterator[list[str]]:
    """The inputs of the nodes within 1, 2, 3, 4, 6, 9... edges of a tensor."""
    source, varying = trace.source, set()
    for node in trace.extracted.nodes():
        starts = isinstance(node.op, Parameter) or not node.op.pure
        if starts or any(port.node in varying for port in node.sources):
            varying.add(node)
    # Weights stay weights, and sizes stay computed, or no pass would see what it saw before.
    cuttable = {
        key
        for key, port in trace.ports.items()
        if key in sample.values and port.dtype.is_float and port.node in varying
    }
    ends = {*sample.feeds, *trace.cut_points} - {name}
    opened, frontier, depth, wanted = set(ends), {name}, 0, 1
    while frontier:
        pending, frontier, depth = list(frontier), set(), depth + 1
        while pending:
            if (key := pending.pop()) not in opened and key in source.producers:
                opened.add(key)
                for read in source.producers[key].reads:
                    (frontier.add if read in cuttable else pending.append)(read)
        frontier -= opened
        if depth == wanted or not frontier:
            wanted += max(1, wanted // 2)
            given = frontier | ends
            reads = (read for node in source.needed([name], [*given]) for read in node.reads)
            yield [read for read in dict.fromkeys(reads) if read in given]
