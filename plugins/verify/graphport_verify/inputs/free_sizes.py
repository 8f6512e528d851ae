"""The sizes that a model leaves open, and which of them are presumably the same."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import graphport_ops as ops
from graphport import Graph, Symbol, TensorType
from graphport_verify.inputs.uses import Use

Ties = Literal["named", "ranked", "ordered", "none"]
"""Which axes are presumed equal. Those of one name always are, unless none are.

named: also the batches, and the same axes of many inputs that look alike, as a decoder's caches do.
ranked: the same axes of all inputs of one rank, apart from masks.
ordered: the nth open axes of all inputs.
"""

_MOST_SIZE_VALUES = 8
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


@dataclass(eq=False)
class FreeSize:
    """An open dimension, or a value of an input that the model uses as a size."""

    name: str = ""
    lower: float = 1
    upper: float = 1 << 24
    is_batch: bool = False
    is_value: bool = False

    def allows(self, size: int) -> bool:
        return self.lower <= size <= self.upper


class FreeSizes:
    def __init__(self, graph: Graph, uses: Mapping[str, Use], ties: Ties) -> None:
        self._ties = ties
        self._by_key: dict[Hashable, FreeSize] = {}
        self._by_name: dict[str, FreeSize] = {}
        self._takes_images = any(
            node.sources[0].shape is not None and node.sources[0].rank == 4
            for node in graph.walk(ops.Convolution)
        )
        types = graph.input_types
        self._looks = Counter(map(_look, types.values()))
        self.axes = {name: self._axes(name, type, uses[name]) for name, type in types.items()}
        self.values = {
            name: [self._find((name, "value", i), FreeSize(is_value=True)) for i in range(count)]
            for name, type in types.items()
            if (count := _size_values(type, uses[name]))
        }
        """Along the last axis of each input of sizes."""
        self.all = list(dict.fromkeys(self._by_key.values()))
        self._totals = self._find_totals(uses)

    def _find_totals(self, uses: Mapping[str, Use]) -> dict[FreeSize, tuple[FreeSize, FreeSize]]:
        """A decoder's mask is as long as its cache and its new tokens together."""
        masks, caches, others = [], [], []
        for name, axes in self.axes.items():
            use, lengths = (
                uses[name],
                [a for a in axes if isinstance(a, FreeSize) and not a.is_batch],
            )
            if use.is_mask:
                masks += lengths[-1:]
            elif use.cache_axis is None:
                others += lengths
            else:
                caches += [item for item in lengths if item is axes[use.cache_axis]]
        own = (mask for mask in masks if mask not in (*caches, *others))
        return dict.fromkeys(own, (caches[0], others[0])) if caches and others else {}

    def _find(self, key: Hashable, new: FreeSize) -> FreeSize:
        return self._by_key.setdefault(key, new)

    def _axes(self, name: str, type: TensorType, use: Use) -> list[int | FreeSize]:
        shape, ties = type.shape or (), self._ties
        look = _look(type)
        is_lone_image = self._takes_images and look[1:] == (None, None, 3)
        found: list[int | FreeSize] = []
        for axis, dim in enumerate(shape):
            if not isinstance(dim, Symbol):
                found.append(dim)
                continue
            label = dim.name if _is_name(dim.name) and ties != "none" else ""
            nth = sum(isinstance(item, FreeSize) for item in found)
            is_first = (nth if ties == "ordered" else axis) == 0
            new = FreeSize(label, is_batch=is_first and len(shape) > 1 and not is_lone_image)
            key: Hashable = (name, axis)
            if (
                ties != "none"
                and is_first
                and not is_lone_image
                and (new.is_batch or use.is_length)
            ):
                key = key if self._has_batch_elsewhere(shape) else "batch"
                new.is_batch = key == "batch"
            elif ties == "ordered":
                key = nth
            elif ties == "ranked" and not use.is_mask:
                key = (len(shape), axis)
            elif ties == "named" and len(shape) > 2 and self._looks[look] > 2:
                key = (look, axis)
            free = self._by_name.get(label) or self._find(key, new)
            if label:
                self._by_name[label] = free
            free.lower, free.upper = max(free.lower, dim.lower), min(free.upper, dim.upper)
            found.append(free)
        return found

    def _has_batch_elsewhere(self, shape: Sequence[object]) -> bool:
        named = (self._by_name.get(d.name) for d in shape[1:] if isinstance(d, Symbol))
        return any(free and free.is_batch for free in named)

    def preferred(self, batch: int, sizes: Sequence[int]) -> dict[FreeSize, int]:
        """Unequal sizes, so that a swapped axis shows, unless a name such as "past + new" tells."""
        chosen: dict[FreeSize, int] = {}
        axes = [free for free in self.all if not free.is_batch and not free.is_value]
        for index, free in enumerate(self.all):
            size = batch if free.is_batch else 1 + (sizes[0] + index - 1) % 6 + (sizes[0] > 1)
            size = sizes[axes.index(free) % len(sizes)] if free in axes else size
            chosen[free] = _within(free, size, index)
        named = {label: chosen[free] for label, free in self._by_name.items()}
        for free in axes:
            parts = self._totals.get(free, ())
            size = sum(chosen[part] for part in parts) or _evaluate(free.name, named)
            chosen[free] = size if free.allows(size) else chosen[free]
        return chosen


def _look(type: TensorType) -> tuple[object, ...]:
    return (type.dtype, *(size if isinstance(size, int) else None for size in type.shape or ()))


def _size_values(type: TensorType, use: Use) -> int:
    """How many sizes an input holds. Its rows are all the same."""
    if not (use.is_size and type.dtype.is_integer) or use.index_limit or use.is_mask:
        return 0
    last = (type.shape or (1,))[-1]
    return last if isinstance(last, int) and last <= _MOST_SIZE_VALUES else 1


def _is_name(label: str) -> bool:
    return any(character.isalpha() for character in label) and label != "None"


def _within(free: FreeSize, size: int, offset: int) -> int:
    """A size in its range. The offset keeps clamped sizes unequal."""
    if size < free.lower:
        return int(min(free.lower + offset, free.upper))
    if size > free.upper:
        return int(max(free.upper - offset % 2, min(2, free.upper), free.lower))
    return size


def _evaluate(name: str, sizes: Mapping[str, int]) -> int:
    """The value of a name that is arithmetic on other names, or else -1."""

    def value(term: ast.expr) -> int:
        match term:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name():
                return sizes[term.id]
            case ast.BinOp():
                return _OPERATORS[type(term.op)](value(term.left), value(term.right))
        raise ValueError(term)

    try:
        return value(ast.parse(name[:100], mode="eval").body)
    except (SyntaxError, ValueError, LookupError, ArithmeticError):
        return -1
