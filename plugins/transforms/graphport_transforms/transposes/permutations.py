"""Permutations. As in Transpose, axis i of the output is axis `order[i]` of the input."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

Order: TypeAlias = tuple[int, ...]


def identity(rank: int) -> Order:
    return tuple(range(rank))


def is_identity(order: Sequence[int]) -> bool:
    return all(position == axis for position, axis in enumerate(order))


def inverse(order: Order) -> Order:
    return tuple(sorted(range(len(order)), key=order.__getitem__))


def compose(first: Sequence[int], second: Sequence[int]) -> Order:
    """The order that does what `first` and then `second` do."""
    return tuple(first[axis] for axis in second)


def without(order: Sequence[int], axes: Collection[int]) -> Order:
    """What the order does to a tensor that lacks some of the original's axes."""
    kept = [axis for axis in order if axis not in axes]
    return tuple(map(sorted(kept).index, kept))
