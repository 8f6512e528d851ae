"""DetectionOutput's tables, whose rows are (image, class, score, left, top, right, bottom)."""

import math

import numpy as np

from graphport import Array, Op
from graphport_ops import DetectionOutput
from graphport_verify.comparing.channels import Channels
from graphport_verify.comparing.metrics import Difference, Tolerance, measure

_COLUMNS = 7


def _listed_rows(table: Array) -> Array:
    """The rows before the one that marks the end. What follows that is undefined."""
    rows = table.reshape(-1, _COLUMNS)
    return rows[: np.argmax(np.append(rows[:, 0], -1) < 0)]


def measure_output(
    producer: Op,
    got: Array,
    expected: Array,
    tolerance: Tolerance,
    channels: Channels | None = None,
) -> Difference:
    """Measure a tensor with the metric that suits its producer."""
    if isinstance(producer, DetectionOutput):
        return measure_tables(got, expected, tolerance, producer)
    return measure(got, expected, tolerance, channels)


def measure_tables(
    got: Array, expected: Array, tolerance: Tolerance, op: DetectionOutput
) -> Difference:
    """Compare as sets of rows, since near ties change their order.

    A row that only one table has is off by as much as its score is above the other's cut-off.
    """
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return measure(got, expected, tolerance)
    ours, theirs = (_listed_rows(table).astype(np.float64) for table in (got, expected))
    if not np.isfinite(theirs).all():
        return Difference(0, conclusive=False)
    if not np.isfinite(ours).all():
        return Difference(math.inf, "it has infinities or NaNs")
    error, unpaired = 0.0, np.ones(len(ours), bool)
    for row in theirs:
        distances = np.where(unpaired, _distances(row, ours), math.inf)
        nearest = distances.min(initial=math.inf)
        if nearest <= tolerance.limit:
            unpaired[distances.argmin()] = False
        else:
            nearest = min(nearest, _above_cut_off(row, ours, op))
        error = max(error, nearest)
    for row in ours[unpaired]:
        error = max(error, _above_cut_off(row, theirs, op))
    if len(ours) + len(theirs) and unpaired.all() and error <= tolerance.limit:
        return Difference(0, conclusive=False)
    return Difference(float(error), conclusive=len(theirs) > 0)


def _distances(row: Array, rows: Array) -> Array:
    """Boxes are fractions of the image, so errors are relative to 1 unless a box is larger."""
    same_kind = (rows[:, :2] == row[:2]).all(1)
    errors = np.abs(rows[:, 2:] - row[2:]).max(1) / max(1, np.abs(row[2:]).max())
    return np.where(same_kind, errors, math.inf)


def _above_cut_off(row: Array, other: Array, op: DetectionOutput) -> float:
    scores = other[other[:, 0] == row[0], 2]
    is_full = 0 < op.keep_top_k <= len(scores)
    return float(abs(row[2] - (scores.min() if is_full else op.confidence_threshold)))
