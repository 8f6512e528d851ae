"""What several families of layers share."""

from collections.abc import Sequence
from typing import Any

import graphport_ops as ops
from graphport import Builder, Dim, DType, ModelError, OutPort, ShapeError
from graphport_ops import build
from graphport_ops.terms import Term


def axis_of(x: OutPort, axis: int) -> int:
    return ops.checks.normalize_axis(axis, x.rank)


def require_positive(**fields: float) -> None:
    for name, value in fields.items():
        if not value > 0:
            raise ModelError(f"its {name} is {value}, but must be positive")


def fixed_sizes(x: OutPort) -> list[int] | None:
    """The sizes after the channels, if they are the same on every run and after any resizing."""
    sizes = [size for size in x.dims[2:] if isinstance(size, int)]
    return sizes if len(sizes) == x.rank - 2 and not x.node.graph.resizable else None


def per_axis(name: str, values: Sequence[int], pair: Sequence[Any], axes: int) -> list[int]:
    """A setting that is given once, for each axis, or as `name_h` and `name_w`. Empty if absent."""
    if any(value is not None for value in pair):
        if values or axes != 2:
            raise ModelError(f"its {name}_h and {name}_w need two axes, and exclude its {name}")
        return [value or 0 for value in pair]
    if len(values) not in (0, 1, axes):
        raise ShapeError(f"its {name} has {len(values)} values, for {axes} spatial axes")
    return list(values) * axes if len(values) == 1 else list(values)


def merge_axes(b: Builder, x: OutPort, first: int, size: Dim = -1) -> OutPort:
    """Make one axis of all from `first` on. `size` is its size, where that is known."""
    if x.rank == first + 1:
        return x
    sizes = [*[0] * first, size if isinstance(size, int) else -1]
    return b.add(ops.Reshape(special_zero=True), x, sizes)


def counting(b: Builder, stop: OutPort | int, dtype: DType = DType.i64) -> OutPort:
    return build.cast(b, b.add(ops.Range(), 0, stop, 1), dtype)


def clamp(index: Term, size: Term) -> Term:
    """The nearest index that lies within an axis."""
    return index.at_least(0).at_most(size - 1)
