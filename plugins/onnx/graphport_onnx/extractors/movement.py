"""Operators that join, cut, pad and rearrange."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, Extraction, ModelError, OutPort, ShapeError, extractor
from graphport_onnx.extractors.common import Ints, given
from graphport_ops import build
from graphport_ops.checks import length_of

PadMode = Literal["constant", "reflect", "edge", "wrap"]
BlockMode = Literal["DCR", "CRD"]


@extractor("Concat")
def concat_1(b: Builder, *parts: OutPort, axis: int = 1) -> OutPort:
    return concat(b, *parts, axis=axis)


@extractor("Concat", since=4)
def concat(b: Builder, first: OutPort, *others: OutPort, axis: int) -> OutPort:
    return b.add(ops.Concat(axis=axis), first, *others)


@extractor("Split")
def split_(
    b: Builder,
    x: OutPort,
    sizes: OutPort | None = None,
    *,
    node: Extraction,
    axis: int = 0,
    split: Ints = (),
    num_outputs: int | None = None,
) -> list[OutPort]:
    count = len(node.source.outputs)
    if split or sizes is not None:
        parts = b.constant(split) if sizes is None else build.index_vector(b, sizes)
    else:
        # Equal parts; since version 18, the last may be smaller.
        whole = x.dims[axis] if x.shape and -x.rank <= axis < x.rank else None
        if num_outputs is None and isinstance(whole, int) and whole % count:
            raise ShapeError(f"a size of {whole} cannot be split into {count} equal parts")
        total = build.shape(b, x, [axis])
        part = b.add(ops.Divide(), b.add(ops.Add(), total, count - 1), count)
        last = b.add(ops.Subtract(), total, b.add(ops.Multiply(), part, count - 1))
        parts = build.vector(b, *[part] * (count - 1), last)
    if parts.type.size is None:
        parts = b.add(ops.Reshape(), parts, [count])
    if parts.type.size != count or num_outputs not in (None, count):
        raise ModelError(f"it has {count} outputs, but another number of parts")
    return b.add_node(ops.Split(axis=axis), x, parts).out_ports


@extractor("Slice")
def slice_1(b: Builder, x: OutPort, *, starts: Ints, ends: Ints, axes: Ints = ()) -> OutPort:
    return slice_(b, x, b.constant(starts), b.constant(ends), b.constant(axes))


@extractor("Slice", since=10)
def slice_(
    b: Builder,
    x: OutPort,
    starts: OutPort,
    ends: OutPort,
    axes: OutPort | None = None,
    steps: OutPort | None = None,
) -> OutPort:
    axes = given(axes) or b.constant(list(range(length_of(starts, "starts"))))
    steps = given(steps) or b.constant([1] * length_of(axes, "axes"))
    if (stops := ends.ints()) and (strides := steps.ints()) and len(stops) == len(strides):
        # onnxruntime takes the greatest integer as "to the end" in either direction.
        pairs = zip(stops, strides, strict=True)
        meant = [-build.END if s < 0 and n in (ops.TO_THE_END, build.END) else n for n, s in pairs]
        ends = ends if meant == stops else b.constant(meant)
    return b.add(
        ops.Slice(), x, *(build.index_vector(b, port) for port in (starts, ends, steps, axes))
    )


@extractor("Pad")
def pad_1(
    b: Builder, x: OutPort, *, paddings: Ints, mode: PadMode = "constant", value: float = 0
) -> OutPort:
    return pad_2(b, x, pads=paddings, mode=mode, value=value)


@extractor("Pad", since=2)
def pad_2(
    b: Builder, x: OutPort, *, pads: Ints, mode: PadMode = "constant", value: float = 0
) -> OutPort:
    return pad(b, x, b.constant(pads), b.constant(value, x.dtype), mode=mode)


@extractor("Pad", since=11)
def pad(
    b: Builder,
    x: OutPort,
    pads: OutPort,
    value: OutPort | None = None,
    axes: OutPort | None = None,
    *,
    mode: PadMode = "constant",
) -> OutPort:
    count = (pads.type.size or 0) // 2 or (x.rank if axes is None else length_of(axes, "axes"))
    pads = build.index_vector(b, pads)
    halves = [build.slice_axis(b, pads, 0, 0, count), build.slice_axis(b, pads, 0, count)]
    if axes is not None:
        where = build.index_vector(b, axes)
        halves = [b.add(ops.ScatterElements(), [0] * x.rank, where, half) for half in halves]
    fill = [build.as_scalar(b, value)] if value and given(value) and mode == "constant" else []
    return b.add(ops.Pad(mode=mode), x, *halves, *fill)


@extractor("DepthToSpace", "SpaceToDepth")
def blocks(
    b: Builder, x: OutPort, *, node: Extraction, blocksize: int, mode: BlockMode = "DCR"
) -> OutPort:
    kind = ops.DepthToSpace if node.source.op_type == "DepthToSpace" else ops.SpaceToDepth
    return b.add(
        kind(block_size=blocksize, mode="blocks_first" if mode == "DCR" else "depth_first"), x
    )
