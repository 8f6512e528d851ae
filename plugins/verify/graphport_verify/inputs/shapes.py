"""Choosing sizes that satisfy a model.

Inference is the judge. Where it rejects some sizes, the numbers at the node that failed suggest
others: an equal size, a sum, a product, or a multiple.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from graphport import Array, Constant, Error, Graph, Node, Parameter, Symbol, Tensor, TensorType
from graphport_verify.inputs.cost import Cost, cost_of
from graphport_verify.inputs.free_sizes import FreeSize, FreeSizes, Ties
from graphport_verify.inputs.uses import Use

Sizes = dict[FreeSize, int]

_ATTEMPTS = 120
_ATTEMPTS_IN_ALL = 1000
_STRIDES = (2, 4, 8, 16, 32, 64)
_MAX_ELEMENTS = 1 << 24


@dataclass(frozen=True)
class Sizing:
    shapes: dict[str, tuple[int, ...]]
    values: dict[str, Array] = field(compare=False)
    """Of the inputs that hold sizes."""
    sizes: tuple[int, ...]
    """Those that were chosen, apart from the batch."""
    cost: Cost = field(compare=False)
    infers: bool = field(compare=False)
    """If not, a runtime may still take it: inference also sees the branches that are not taken."""

    @property
    def is_vast(self) -> bool:
        return sum(map(math.prod, self.shapes.values())) > _MAX_ELEMENTS

    @property
    def longest(self) -> int:
        """The greatest length that every sequence has."""
        ends = [shape[-1] for shape in self.shapes.values() if len(shape) > 1]
        return min(self.sizes or ends, default=3)

    @property
    def shortest(self) -> int:
        """A size that no open axis falls short of, apart from the batch."""
        return min(self.sizes, default=1)


class SizeSolver:
    def __init__(self, graph: Graph, uses: Mapping[str, Use]) -> None:
        self._source, self._uses = graph, uses
        self._graph = graph.copy()
        self._inputs = {node.name: node for node in self._graph.inputs}
        self._types = graph.input_types
        self._by_label: dict[str, list[Node]] = {}
        self._order: dict[str, int] = {}
        for position, node in enumerate(self._graph.walk()):
            self._by_label.setdefault(node.label, []).append(node)
            self._order.setdefault(node.label, position)
        self._free: dict[Ties, FreeSizes] = {}
        self._symbols: dict[FreeSize, Symbol] = {}
        self._equal: dict[FreeSize, FreeSize] = {}
        self._solved: dict[object, Sizing] = {}
        self._attempts = self._attempts_in_all = 0

    def solve(self, batch: int, sizes: Sequence[int], ties: Ties = "named") -> Sizing:
        """Sizes as near to these as the model allows."""
        if ties not in self._free:
            self._free[ties] = FreeSizes(self._source, self._uses, ties)
        free = self._free[ties]
        wanted = free.preferred(batch, sizes)
        wanted |= {item: wanted[other] for item, other in self._equal.items() if item in wanted}
        key = (ties, *wanted.values())
        if key not in self._solved:
            self._attempts = 0
            found = self._search(free, wanted)
            self._note_equal(wanted, found or wanted)
            self._solved[key] = self._sizing(free, found or wanted, found is not None)
        return self._solved[key]

    def _note_equal(self, wanted: Sizes, found: Sizes) -> None:
        """Sizes that had to be equal once stay so. Beside a 1, inference would not tell."""
        kept = {size: item for item, size in found.items() if size == wanted[item] and size > 1}
        changed = (item for item, size in found.items() if size != wanted[item])
        if not self._solved:
            self._equal |= {item: kept[found[item]] for item in changed if found[item] in kept}

    def _search(self, free: FreeSizes, wanted: Sizes) -> Sizes | None:
        if not self._failure(free, wanted):
            return wanted
        # With the later sizes left open, a failure is about the few that have been chosen.
        chosen: Sizes | None = {}
        for item in sorted(wanted, key=lambda item: (not item.is_batch, item.is_value)):
            if chosen is not None:
                chosen = self._repair(free, chosen | {item: wanted[item]})
        return chosen

    def _repair(self, free: FreeSizes, sizes: Sizes) -> Sizes | None:
        failed = self._failure(free, sizes)
        while failed:
            for change in list(_changes(self._by_label.get(failed, []), sizes)):
                if self._attempts > _ATTEMPTS or self._attempts_in_all > _ATTEMPTS_IN_ALL:
                    return None
                changed = sizes | change
                if not _is_affordable(free, changed):
                    continue
                now = self._failure(free, changed)
                if not now or self._order.get(now, -1) > self._order.get(failed, -1):
                    sizes, failed = changed, now
                    break
            else:
                return None
        return sizes

    def _failure(self, free: FreeSizes, sizes: Sizes) -> str:
        """The label of the first node that cannot take the sizes."""
        self._attempts, self._attempts_in_all = self._attempts + 1, self._attempts_in_all + 1
        for name, axes in free.axes.items():
            shape = tuple(self._dim(axis, sizes) for axis in axes)
            type, node = TensorType(self._types[name].dtype, shape), self._inputs[name]
            values = _values(free.values.get(name), sizes, type)
            op = Parameter(type=type) if values is None else Constant(tensor=Tensor.of(values))
            if node.op != op:
                node.op = op
        try:
            self._graph.infer()
        except Error as error:
            return error.node or "?"
        return ""

    def _dim(self, axis: int | FreeSize, sizes: Sizes) -> int | Symbol:
        if isinstance(axis, int):
            return axis
        if axis in sizes:
            return sizes[axis]
        return self._symbols.setdefault(axis, Symbol("", axis.lower))

    def _sizing(self, free: FreeSizes, sizes: Sizes, infers: bool) -> Sizing:
        self._failure(free, sizes)
        shapes = {
            name: tuple(axis if isinstance(axis, int) else sizes[axis] for axis in axes)
            for name, axes in free.axes.items()
        }
        values = {
            name: array
            for name, items in free.values.items()
            if (array := _values(items, sizes, TensorType(self._types[name].dtype, shapes[name])))
            is not None
        }
        cost = cost_of(self._graph)
        elements = sum(map(math.prod, shapes.values()))
        cost = Cost(max(cost.seconds, elements * 3e-8), max(cost.largest, elements))
        chosen = tuple(sizes[item] for item in free.all if not item.is_batch)
        return Sizing(shapes, values, chosen, cost, infers)


def _values(items: Sequence[FreeSize] | None, sizes: Sizes, type: TensorType) -> Array | None:
    if items is None or type.size is None or not all(item in sizes for item in items):
        return None
    shape = [size for size in type.shape or () if isinstance(size, int)]
    return np.resize(np.array([sizes[item] for item in items]), shape).astype(type.dtype.numpy)


def _is_affordable(free: FreeSizes, sizes: Sizes) -> bool:
    shapes = ([a if isinstance(a, int) else sizes.get(a, 1) for a in x] for x in free.axes.values())
    return sum(map(math.prod, shapes)) <= _MAX_ELEMENTS


def _changes(nodes: Sequence[Node], sizes: Sizes) -> Iterator[Sizes]:
    """What may get these nodes past their failure, the most likely first."""
    pairs, numbers = _clues(nodes)
    newest_first = sorted(sizes, key=lambda item: not item.is_batch)[::-1]
    open_axes = [item for item in sizes if not item.is_batch]
    changes: list[Sizes] = []
    # An axis that is itself one of two sizes that disagree; then one that is a part of it.
    changes += [{item: b} for item in newest_first for a, b in pairs if sizes[item] == a]
    strides = sorted({n for n in numbers if 1 < n <= 64}, key=lambda n: (n in sizes.values(), -n))
    for item in newest_first[:3]:
        size = sizes[item]
        if not item.is_batch or len(sizes) == 1:
            changes += [{item: size + b - a} for a, b in pairs if a >= size]
    for item in newest_first[:3]:
        changes += [{item: sizes[item] * b // a} for a, b in pairs if sizes[item] * b % a == 0]
    for stride in (*strides, *_STRIDES):
        changes.append(_multiples(open_axes, sizes, stride))
    for stride in (n * factor for factor in (2, 4, 8) for n in strides):
        changes.append(_multiples(open_axes, sizes, stride))
    for factor in (2, 4, 16, 64, 256):
        changes.append({item: sizes[item] * factor for item in open_axes})
    for item in newest_first[:3]:
        changes += [{item: number} for number in numbers]
        changes += [_multiples([item], sizes, stride) for stride in strides]
    changes += [{item: 1} for item in newest_first]
    # A size of 1 fits any other, and a large batch is slow. Both hide what other sizes would show.
    changes.sort(key=lambda c: (1 in c.values(), any(i.is_batch and n > 4 for i, n in c.items())))
    seen = {tuple(sizes.values())}
    for change in changes:
        key = tuple((sizes | change).values())
        if key not in seen and all(item.allows(size) for item, size in change.items()):
            seen.add(key)
            yield change


def _multiples(items: Sequence[FreeSize], sizes: Sizes, stride: int) -> Sizes:
    """The next multiples of a stride. Sizes that differ stay different."""
    rounded: dict[int, int] = {}
    for size in sorted({sizes[item] for item in items}):
        rounded[size] = max(-(-size // stride) * stride, max(rounded.values(), default=0) + stride)
    return {item: rounded[sizes[item]] for item in items}


def _clues(nodes: Sequence[Node]) -> tuple[list[tuple[int, int]], list[int]]:
    """The pairs of sizes that may have to be equal, and all numbers that the nodes are given."""
    pairs: list[tuple[int, int]] = []
    numbers: list[int] = []
    for node in nodes[:4]:
        lists = []
        for port in node.sources[:4]:
            held = port.elements if port.dtype.is_integer and len(port.shape or ()) < 2 else None
            is_sizes = held is not None and port is not node.sources[0] and held.size <= 8
            items = held.flat if held is not None and is_sizes else port.shape or ()
            lists.append([int(n) for n in items if not isinstance(n, Symbol) and n > 0])
        for first, second in permutations(lists, 2):
            aligned = zip(reversed(first), reversed(second), strict=False)
            pairs += [(a, b) for a, b in aligned if a != b and min(a, b) > 1]
            pairs += [(a, b) for a in first for b in second if a not in second and b not in first]
            pairs += [(a, b)] if (a := math.prod(first)) != (b := math.prod(second)) else []
        for value in node.op.attributes.values():
            listed = value if isinstance(value, tuple) else [value]
            numbers += [item for item in listed if type(item) is int and item > 0]
        numbers += [number for items in reversed(lists) for number in items]
    return list(dict.fromkeys(pairs)), list(dict.fromkeys(numbers))
