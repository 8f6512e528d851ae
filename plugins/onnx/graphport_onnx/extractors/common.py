"""What the extractor modules share."""

from collections.abc import Sequence

import graphport_ops as ops
from graphport import Builder, DType, OutPort, UnsupportedError
from graphport_ops import checks
from graphport_ops.terms import Term

Ints = Sequence[int]
Floats = Sequence[float]


def fixed_ints(port: OutPort, what: str) -> list[int]:
    values = port.ints()
    if values is None:
        raise UnsupportedError(f"its {what} must be constant")
    return values


def given(port: OutPort | None) -> OutPort | None:
    """An optional input, with an empty tensor taken as omitted."""
    return None if port is None or port.type.size == 0 else port


def move_axis(b: Builder, x: OutPort, source: int, destination: int) -> OutPort:
    order = list(range(x.rank))
    moved = order.pop(checks.normalize_axis(source, x.rank))
    order.insert(checks.normalize_axis(destination, x.rank), moved)
    return x if order == sorted(order) else b.add(ops.Transpose(order=order), x)


def widened(b: Builder, x: OutPort) -> Term:
    """Half-precision floats as f32, for formulas whose steps would lose digits in them."""
    return Term(b, x).to(DType.f32 if x.dtype in (DType.f16, DType.bf16) else x.dtype)


def positions(b: Builder, x: OutPort, axis: int) -> Term:
    """0, 1, ... along an axis, shaped to broadcast against `x`."""
    return Term(b, x).size(axis).count_up().along_axis(axis, x.rank)


def around_axis(sizes: Term, axis: Term) -> list[Term]:
    """The product of the sizes before an axis that may vary, its own, and that of those after."""
    index = sizes.size(0).count_up()
    groups = (index < axis, index.equals(axis), index > axis)
    return [group.select(sizes, 1).apply(ops.ReduceProd(), [0]) for group in groups]
