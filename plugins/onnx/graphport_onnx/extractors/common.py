"""What the extractor modules share."""

from collections.abc import Sequence

import graphport_ops as ops
from graphport import Builder, OutPort
from graphport_ops.terms import Term

Ints = Sequence[int]
Floats = Sequence[float]


def given(port: OutPort | None) -> OutPort | None:
    """An optional input, with an empty tensor taken as omitted."""
    return None if port is None or port.type.size == 0 else port


def positions(b: Builder, x: OutPort, axis: int) -> Term:
    """0, 1, ... along an axis, shaped to broadcast against `x`."""
    return Term(b, x).size(axis).count_up().along_axis(axis, x.rank)


def around_axis(sizes: Term, axis: Term) -> list[Term]:
    """The product of the sizes before an axis that may vary, its own, and that of those after."""
    index = sizes.size(0).count_up()
    groups = (index < axis, index.equals(axis), index > axis)
    return [group.select(sizes, 1).apply(ops.ReduceProd(), [0]) for group in groups]
