"""Poolings, and the operators that undo them."""

import math
from collections.abc import Sequence
from typing import Literal

import graphport_ops as ops
from graphport import Builder, Extraction, OutPort, extractor
from graphport_onnx.extractors.common import Ints
from graphport_onnx.extractors.convolution import AutoPad, geometry
from graphport_ops import build
from graphport_ops.checks import length_of
from graphport_ops.terms import Term


@extractor("AveragePool")
def average_pool(
    b: Builder,
    x: OutPort,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    count_include_pad: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    window = geometry(auto_pad, pads, strides, dilations)
    op = ops.AvgPool(kernel=kernel_shape, ceil_mode=bool(ceil_mode), **window)
    return b.add(op.replace(count_pads=bool(count_include_pad)), x)


@extractor("MaxPool")
def max_pool(
    b: Builder,
    x: OutPort,
    *,
    node: Extraction,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    pads: Ints = (),
    storage_order: Literal[0, 1] = 0,
    strides: Ints = (),
) -> list[OutPort]:
    window = geometry(auto_pad, pads, strides, dilations)
    op = ops.MaxPool(kernel=kernel_shape, ceil_mode=bool(ceil_mode), **window)
    y = b.add(op, x)
    if not node.uses_output(1):
        return [y]
    return [y, _maxima_indices(op, Term(b, x), Term(b, y), column_major=storage_order == 1).port]


def _flat_index(indices: Sequence[Term], sizes: Sequence[Term], column_major: bool = False) -> Term:
    """From [window, tap] indices on each axis, the index in a whole image: [*windows, *taps]."""
    count = len(indices)
    spread = [
        position.unsqueeze([other for other in range(2 * count) if other % count != axis])
        for axis, position in enumerate(indices)
    ]
    pairs = list(zip(spread, sizes, strict=True))[:: -1 if column_major else 1]
    index = pairs[0][0]
    for position, size in pairs[1:]:
        index = index * size + position
    return index


def _maxima_indices(op: ops.MaxPool, x: Term, y: Term, column_major: bool) -> Term:
    """For each window, where its first greatest element lies in the flattened input."""
    indices, sizes = [], [x.size(axis) for axis in range(2, 2 + len(op.kernel))]
    for window, size in zip(op.floor_windows(), sizes, strict=True):
        starts = window.starts(size, op.auto_pad)
        # A tap in the padding repeats the nearest one that is not.
        first, last = starts % window.dilation, size - 1 - (size - 1 - starts) % window.dilation
        indices.append((starts + window.taps).at_least(first).at_most(last))
    planes, area = (build.count(x.b, x.port, axes) for axes in ([0, 1], range(2, 2 + len(sizes))))
    taps_in_all = math.prod(op.kernel)
    values = x.reshape(planes, area).take(_flat_index(indices, sizes).reshape(-1, taps_in_all), 1)
    best = values.apply(ops.ArgMax(axis=2)) + values.size(1).count_up() * taps_in_all
    within = _flat_index(indices, sizes, column_major).reshape(-1).take(best)
    return (within + Term(x.b, planes).count_up().unsqueeze([1]) * area).reshape(y.shape())


@extractor("MaxUnpool", since=9)
def max_unpool(
    b: Builder,
    x: OutPort,
    indices: OutPort,
    shape: OutPort | None = None,
    *,
    kernel_shape: Ints,
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    if shape is None:
        windows = ops.Windowed(**geometry("NOTSET", pads, strides, ())).windows(kernel_shape)
        grown = (
            ((Term(b, x).size(axis) - 1) * w.stride + (w.kernel - w.begin - w.end)).port
            for axis, w in enumerate(windows, 2)
        )
        shape = build.vector(b, build.shape(b, x, [0, 1]), *grown)
    zeros = build.full(b, b.add(ops.ReduceProd(keep_dims=True), shape, [0]), 0, x.dtype)
    filled = b.add(ops.ScatterElements(), zeros, build.as_vector(b, indices), build.as_vector(b, x))
    return build.reshape(b, filled, shape)


@extractor("Col2Im", since=18)
def col2im(
    b: Builder,
    columns: OutPort,
    image_shape: OutPort,
    block_shape: OutPort,
    *,
    dilations: Ints = (),
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    count = length_of(image_shape, "image's axes")
    windows = ops.Windowed(**geometry("NOTSET", pads, strides, dilations)).windows([1] * count)
    indices, padded = [], []
    for axis, w in enumerate(windows):
        size, block = (Term(b, port).take(axis) for port in (image_shape, block_shape))
        padded.append(size + (w.begin + w.end))
        blocks = (padded[-1] - (block - 1) * w.dilation - 1) / w.stride + 1
        indices.append(block.count_up().unsqueeze([1]) * w.dilation + blocks.count_up() * w.stride)
    x, index = Term(b, columns), _flat_index(indices, padded).reshape(1, -1)
    channels = x.size(1) / b.add(ops.ReduceProd(), block_shape, [0])
    rows = x.reshape(x.size(0) * channels, index.size(1))
    sizes = build.vector(b, *(size.port for size in padded))
    area = b.add(ops.ReduceProd(), sizes, [0])
    zeros = Term(b, build.full(b, build.vector(b, rows.size(0).port, area), 0, columns.dtype))
    add = ops.ScatterElements(axis=1, reduction="sum")
    image = zeros.apply(add, index.apply(ops.Broadcast(), rows.shape()), rows)
    starts = Term(b, b.constant([w.begin for w in windows]))
    bounds = (starts, starts + image_shape, [1] * count, list(range(2, 2 + count)))
    return image.reshape(x.size(0), channels, sizes).apply(ops.Slice(), *bounds).port


@extractor("GlobalAveragePool", "GlobalMaxPool")
def global_pool(b: Builder, x: OutPort, *, node: Extraction) -> OutPort:
    kind = ops.ReduceMax if node.source.op_type == "GlobalMaxPool" else ops.ReduceMean
    return b.add(kind(keep_dims=True), x, list(range(2, x.rank)))


@extractor("GlobalLpPool")
def global_lp_pool(b: Builder, x: OutPort, *, p: float = 2) -> OutPort:
    powers = abs(Term(b, x).widened()).apply(ops.Power(), p)
    total = powers.apply(ops.ReduceSum(keep_dims=True), list(range(2, x.rank)))
    return total.apply(ops.Power(), 1 / p).to(x.dtype).port


@extractor("LpPool")
def lp_pool(
    b: Builder,
    x: OutPort,
    *,
    kernel_shape: Ints,
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints = (),
    p: float = 2,
    pads: Ints = (),
    strides: Ints = (),
) -> OutPort:
    window = geometry(auto_pad, pads, strides, dilations)
    op = ops.AvgPool(kernel=kernel_shape, ceil_mode=bool(ceil_mode), count_pads=True, **window)
    # With the overhang as padding, every mean is the sum over the whole kernel's size.
    op = op.replace(ceil_mode=False, pads_end=[w.end for w in op.floor_windows()])
    total = abs(Term(b, x).widened()).apply(ops.Power(), p).apply(op) * math.prod(kernel_shape)
    return total.apply(ops.Power(), 1 / p).to(x.dtype).port
