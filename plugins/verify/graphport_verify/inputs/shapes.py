"""Choosing sizes for dynamic dimensions."""

import math
from collections.abc import Hashable, Iterator, Mapping
from itertools import product

import graphport_ops as ops
from graphport import Error, Graph, Parameter, Symbol, TensorType

Shapes = dict[str, tuple[int, ...]]

_BATCH = 2
# Small odd sizes show the most faults, but many models need multiples of their stride, or a
# least length.
_SIZE_SETS = (
    (7, 11, 5, 13, 3, 9),
    (32, 64, 96, 128, 160, 192),
    (256, 320, 224, 288, 352, 384),
    (512, 640, 576, 704),
    (2048, 1024, 1536),
    (16000, 8000),
)
_MAX_ELEMENTS = 1 << 24


def candidate_shapes(types: Mapping[str, TensorType]) -> list[Shapes]:
    """Shapes to try, the most revealing first. Sizes of 1, and equal ones, are the last resort."""
    candidates: list[Shapes] = []
    for batch, square in ((_BATCH, False), (1, False), (1, True)):
        for size_set in _SIZE_SETS:
            for tied in (False, True):
                shapes = _assign(types, batch, size_set[:1] if square else size_set, tied)
                small = sum(map(math.prod, shapes.values())) <= _MAX_ELEMENTS
                if shapes not in candidates and (small or not candidates):
                    candidates.append(shapes)
    return candidates


def _assign(
    types: Mapping[str, TensorType], batch: int, size_set: tuple[int, ...], tied: bool
) -> Shapes:
    """Dimensions of one name get one size. If `tied`, so do each input's nth dynamic ones."""
    chosen: dict[Hashable, int] = {"batch": batch}
    keys: dict[str, Hashable] = {}
    shapes: Shapes = {}
    for name, type in types.items():
        sizes, nth = [], 0
        for axis, dim in enumerate(type.shape or ()):
            if not isinstance(dim, Symbol):
                sizes.append(dim)
                continue
            key: Hashable = nth if tied else (name, axis)
            if (nth if tied else axis) == 0 and len(type.shape or ()) > 1:
                key = "batch"
            if _is_name(dim.name) and not tied:
                key = keys.setdefault(dim.name, key)
            size = chosen.setdefault(key, size_set[(len(chosen) - 1) % len(size_set)])
            sizes.append(_within(dim, size, len(chosen)))
            chosen[key], nth = sizes[-1], nth + 1
        shapes[name] = tuple(sizes)
    return shapes


def _is_name(label: str) -> bool:
    return any(character.isalpha() for character in label) and label != "None"


def _within(dim: Symbol, size: int, offset: int) -> int:
    """A size in the dimension's range. The offset keeps clamped sizes unequal."""
    if size < dim.lower:
        return int(min(dim.lower + offset, dim.upper))
    return (
        int(max(dim.upper - offset % 2, min(2, dim.upper), dim.lower)) if size > dim.upper else size
    )


def valid_shapes_first(graph: Graph, candidates: list[Shapes]) -> Iterator[Shapes]:
    """Put last the shapes that inference rejects: runtimes differ in what they make of those."""
    doubtful = []
    for shapes in candidates:
        if len(candidates) == 1 or _infers(graph, shapes):
            yield shapes
        else:
            doubtful.append(shapes)
    if len(doubtful) == len(candidates):
        yield from _with_channels(graph, candidates)
    yield from doubtful


def _with_channels(graph: Graph, candidates: list[Shapes]) -> Iterator[Shapes]:
    """A model may leave its channels open, though its first weights allow only one number."""
    first = next(graph.nodes(ops.Grouped, ops.MatMul, ops.Gemm), None)
    counts = (
        {size for size in first.sources[1].shape or () if isinstance(size, int)} if first else ()
    )
    open_axes = [
        (name, axis)
        for name, type in graph.input_types.items()
        for axis, size in enumerate(type.shape or ())
        if isinstance(size, Symbol) and axis in (1, len(type.shape or ()) - 1)
    ]
    for shapes, (name, axis), count in product(candidates, open_axes, sorted(counts)):
        changed = shapes | {name: (*shapes[name][:axis], count, *shapes[name][axis + 1 :])}
        if _infers(graph, changed):
            yield changed


def _infers(graph: Graph, shapes: Shapes) -> bool:
    fixed = graph.copy()
    for node in fixed.inputs:
        node.op = Parameter(type=TensorType(node.out_port().dtype, shapes[node.name]))
    try:
        fixed.infer()
    except Error:
        return False
    return True
