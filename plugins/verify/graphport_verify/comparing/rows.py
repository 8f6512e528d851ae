"""Rows that come out of a suppression or a TopK, whose order near ties can change.

The outputs that follow one selection and begin with the same sizes make up one table: boxes,
scores and classes. Its rows may change places, but only whole, and its scores must stay in order.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

import graphport_ops as ops
from graphport import Array, Graph, Node
from graphport_verify.comparing.channels import as_floats
from graphport_verify.comparing.metrics import LEAST_SCALE, Tolerance
from graphport_verify.inputs.decisions import upstream
from graphport_verify.inputs.values import Feeds

_SELECTIONS = (ops.TopK, ops.NonMaxSuppression)
_SORTED_SHARE = 0.8
"""Scores are sorted within each class, and start again with the next."""
_MOST_MOVED = 2000


def selections(graph: Graph) -> dict[str, set[Node]]:
    """For each output that follows any: the nodes that select, or that own a graph that does."""
    selecting = set(graph.nodes(*_SELECTIONS))
    for node in graph.owners():
        if any(any(body.walk(*_SELECTIONS)) for body in node.op.bodies.values()):
            selecting.add(node)
    before = {n.name: upstream(n.sources, lambda _: False) for n in graph.outputs if selecting}
    return {name: nodes & selecting for name, nodes in before.items() if nodes & selecting}


def rearrangements(
    name: str,
    got: Feeds,
    expected: Feeds,
    selected: Mapping[str, set[Node]],
    tolerance: Tolerance,
    *,
    in_any_order: bool = False,
) -> Iterator[Feeds]:
    """For each axis that may hold an output's rows: its table, in the source's order."""
    related = [n for n in selected if selected[n] & selected[name] and n in expected]
    for axis, size in enumerate(expected[name].shape):
        lead = expected[name].shape[: axis + 1]
        members = [n for n in related if expected[n].shape[: axis + 1] == lead]
        if size < 2 or any(got[n].shape != expected[n].shape or not got[n].size for n in members):
            continue
        ours, theirs = (
            np.concatenate([_columns(side[n], expected[n], lead, tolerance) for n in members], -1)
            for side in (got, expected)
        )
        floats = np.concatenate([_is_float_column(expected[n], lead) for n in members])
        orders = [_order(*pair, floats, in_any_order) for pair in zip(ours, theirs, strict=True)]
        if all(order is not None for order in orders):
            index = np.array(orders)
            yield {n: _reordered(got[n], expected[n], index) for n in members}


def _is_float_column(array: Array, lead: Sequence[int]) -> Array:
    return np.full(int(np.prod(array.shape[len(lead) :])), array.dtype.kind not in "biu")


def _columns(array: Array, like: Array, lead: Sequence[int], tolerance: Tolerance) -> Array:
    """As [tables, rows, columns], in units of the tolerance."""
    values = np.nan_to_num(as_floats(array).astype(np.float64), nan=1e30, posinf=2e30, neginf=-2e30)
    sizes = np.abs(as_floats(like))
    scale = max(float(sizes.max(where=np.isfinite(sizes), initial=0)), LEAST_SCALE)
    unit = 0.5 if like.dtype.kind in "biu" else max(scale * tolerance.limit, 1e-30)
    return values.reshape(-1, lead[-1], len(_is_float_column(like, lead))) / unit


def _order(ours: Array, theirs: Array, floats: Array, in_any_order: bool) -> Array | None:
    """Which of our rows is each of theirs. -1 for one that was in a tie for the last place."""
    order = np.arange(len(theirs))
    is_off = np.abs(ours - theirs) > 1
    moved = np.flatnonzero(is_off.any(1))
    if not len(moved):
        return order
    steps = np.diff(theirs, axis=0)
    steps = steps[steps.any(1)]  # Without the padding.
    in_order = np.maximum((steps <= 0).sum(0), (steps >= 0).sum(0))
    scores = floats & steps.any(0) & (in_order >= _SORTED_SHARE * len(steps))
    keeps_scores = scores.any() and not is_off[:, scores].any()
    if len(moved) > _MOST_MOVED or not (keeps_scores or in_any_order):
        return None
    free = list(moved)
    for row in moved:
        distances = np.abs(ours[free] - theirs[row]).max(1)
        order[row] = free.pop(int(distances.argmin())) if distances.min() <= 1 else -1
    lone = np.flatnonzero(order < 0)
    at_end = (np.abs(np.concatenate([theirs[lone], ours[free]]) - theirs[-1])[:, scores] <= 2).all()
    return (
        order
        if not len(lone) or (keeps_scores and at_end and 4 * len(lone) <= len(order))
        else None
    )


def _reordered(got: Array, expected: Array, index: Array) -> Array:
    ours, theirs = (array.reshape(*index.shape, -1) for array in (got, expected))
    rows = np.take_along_axis(ours, index[..., None], 1)
    return np.where(index[..., None] < 0, theirs, rows).astype(got.dtype).reshape(got.shape)
