"""Finding the node that a device's 16-bit arithmetic overflows at, or ruins."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

import numpy as np

from graphport import Array, Context, DType, Node
from graphport_verify.blame.evaluation import Compute, evaluate_up_to
from graphport_verify.blame.nested import Interior
from graphport_verify.blame.recording import Recorder
from graphport_verify.blame.result import Blame, Step
from graphport_verify.blame.symptom import symptom_of, trace_of
from graphport_verify.comparing.inner_tensors import TensorDiff, TensorDiffs, Trace
from graphport_verify.comparing.verdict import Verdict
from graphport_verify.running.reference import Reference
from graphport_verify.running.sessions import RemoteSession

_F16_MAX = float(np.finfo(np.float16).max)
_ROUNDING = {"f16": 2**-11, "tf32": 2**-11, "bf16": 2**-8}
_SUDDEN = 4
"""A node that multiplies the error by less only adds its share."""
_SIMULATED = "The device does not show this node's error. Rounding to {} in NumPy found it."


@dataclass
class _Ruin:
    culprit: TensorDiff
    symptom: str
    reason: str


def blame_precision(
    verdict: Verdict, file: Path, reference: Reference, result: RemoteSession, context: Context
) -> Blame:
    """For a file that is known to be right in f32."""
    precision, trace = context.options["device_precision"], trace_of(verdict, reference, context)
    blame = Blame(steps=[Step("precision", precision)])
    seen = verdict.diffs = trace.compare_all(result, file)
    name, graph = symptom_of(verdict, seen, trace).tensor, reference.adaptation.graph
    rounding = _rounding_to(DType[precision]) if precision in DType.__members__ else None
    if rounding and not (name in seen and seen[name].differs):
        seen = evaluate_up_to(name, graph, trace, trace.sample, True, Recorder((), rounding)).diffs
        note = _SIMULATED.format(precision)
    else:
        note = ""
    if name not in seen or not seen[name].differs:
        return blame
    ruin = _ruin_in(seen, name, precision, trace)
    blame.tensor, blame.difference = ruin.culprit.tensor, str(ruin.culprit.difference)
    blame.symptom, blame.reason = ruin.symptom, ruin.reason
    if node := trace.source.producers.get(blame.tensor):
        blame.node, blame.operator = node.name, node.op_type
        interior = Interior(ruin.culprit, trace)
        if node.bodies and rounding and (fault := interior.when_rounded(graph, rounding)):
            fault.tell(blame)
            overflows = precision == "f16" and _peak(fault.expected) > _F16_MAX
            blame.symptom = "overflows in f16" if overflows else f"is ruined in {precision}"
            blame.reason = _overflow(fault.expected) if overflows else ""
            note = _SIMULATED.format(precision)
    blame.notes += filter(None, [note])
    return blame


def _rounding_to(dtype: DType) -> Compute:
    """Each node reads and gives values of that type. A device keeps more within fused nodes."""

    def rounded(array: Array) -> Array:
        if array.dtype.kind != "f":
            return array
        with np.errstate(over="ignore"):
            return array.astype(dtype.numpy).astype(array.dtype)

    def compute(node: Node, inputs: Sequence[Array]) -> Sequence[Array]:
        return [rounded(array) for array in node.evaluate([rounded(given) for given in inputs])]

    return compute


def _ruin_in(diffs: TensorDiffs, name: str, precision: str, trace: Trace) -> _Ruin:
    path = list(_worst_ancestors(name, diffs, trace))
    # A tensor that is wrong without harm, as a mask that turns infinite, has a right one after it.
    last = next((at for at, diff in enumerate(path) if not diff.differs), len(path)) - 1
    if precision == "f16":
        # The last stretch of infinities, and the tensor before it, which reading may have saved.
        tail = list(dropwhile(_is_finite, path[: last + 1])) or path[last : last + 1]
        start = path.index(tail[0])
        end = start + max(1, len(list(takewhile(lambda diff: not _is_finite(diff), tail))))
        for diff in reversed(path[start : end + 1]):
            if _peak(values := trace.sample.values[diff.tensor]) > _F16_MAX:
                return _Ruin(diff, "overflows in f16", _overflow(values))
    before = [max(diff.error, _ROUNDING[precision]) for diff in path[1:]] + [_ROUNDING[precision]]
    growth = [min(diff.error, 1) / error for diff, error in zip(path, before, strict=True)]
    at = last if growth[last] >= _SUDDEN else max(range(last, len(path)), key=growth.__getitem__)
    if growth[at] < _SUDDEN:
        reason = "the error grows over many nodes, and most at this one"
        return _Ruin(path[at], f"loses the most digits in {precision}", reason)
    reason = f"what it reads is off by no more than {before[at]:.0e}, which it magnifies"
    return _Ruin(path[at], f"is ruined in {precision}", reason)


def _worst_ancestors(name: str, diffs: TensorDiffs, trace: Trace) -> Iterator[TensorDiff]:
    """The tensor, the worst of the measured ones that it is computed from, and so on."""
    producers, seen = trace.source.producers, {name}
    while name:
        yield diffs[name]
        found, pending = [], [name]
        while pending:
            if maker := producers.get(pending.pop()):
                for read in maker.reads:
                    if read in diffs:
                        found.append(read)
                    elif read not in seen:
                        seen.add(read)
                        pending.append(read)
        name = max(found, key=lambda other: diffs[other].error, default="")


def _is_finite(diff: TensorDiff) -> bool:
    return math.isfinite(diff.error)


def _peak(values: Array) -> float:
    if values.dtype.kind != "f":
        return 0
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))


def _overflow(values: Array) -> str:
    return f"its values reach {_peak(values):.1e}, and f16 ends at {_F16_MAX:,.0f}"
