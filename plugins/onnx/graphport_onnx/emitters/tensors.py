"""Operators that shape, move, index and reduce."""

import numpy as np

import graphport_ops as ops
from graphport import DType, Op, OutPort, emitter
from graphport_onnx.emitter import Input, NodeWriter, Value
from graphport_ops import build

_REDUCTIONS = {"none": None, "sum": "add", "prod": "mul", "min": "min", "max": "max"}


def i64(e: NodeWriter, port: OutPort) -> Input:
    """Sizes, axes and most indices have to be i64 in ONNX."""
    if port.dtype is DType.i64:
        return port
    value = port.value
    return e.node("Cast", port, to=DType.i64) if value is None else value.astype(np.int64)


def i64_vector(e: NodeWriter, port: OutPort) -> Input:
    if port.shape is not None and port.rank == 1:
        return i64(e, port)
    return port.ints() or e.node("Reshape", i64(e, port), [-1])


def spatial_sizes(e: NodeWriter, x: Input) -> Value:
    """The sizes of [N,C,...] after the first two."""
    if e.opset < 15:
        return e.node("Slice", e.node("Shape", x), [2], [build.END])
    return e.node("Shape", x, start=2)


@emitter(ops.ShapeOf)
def shape_of(e: NodeWriter, op: ops.ShapeOf, x: OutPort) -> Value:
    return e.node("Shape", x)


@emitter(ops.Squeeze, ops.Unsqueeze, ops.Tile)
def with_vector(e: NodeWriter, op: Op, x: OutPort, vector: OutPort) -> Value:
    if vector.type.size == 0:
        return e.node("Identity", x)
    return e.node(op.type_name, x, i64_vector(e, vector))


@emitter(ops.Transpose)
def transpose(e: NodeWriter, op: ops.Transpose, x: OutPort) -> Value:
    return e.node("Transpose", x, perm=op.order or None)


@emitter(ops.Broadcast)
def broadcast(e: NodeWriter, op: ops.Broadcast, x: OutPort, shape: OutPort) -> Value:
    if x.shape == () and (value := x.value) is not None:
        return e.node("ConstantOfShape", i64(e, shape), value=value.reshape(1))
    data: Input = x
    # onnxruntime drops an Expand from 1 to 0, which only a resizable graph still has.
    wanted = () if shape.current_value is None else shape.current_value.tolist()
    for back, sizes in enumerate(zip((x.shape or ())[::-1], wanted[::-1], strict=False), 1):
        if sizes == (1, 0):
            data = e.node("Slice", data, [0], e.node("Gather", i64(e, shape), [-back]), [-back])
    return e.node("Expand", data, i64(e, shape))


@emitter(ops.Range, ops.Concat, ops.NonZero, ops.CumSum)
def same(e: NodeWriter, op: Op, *inputs: OutPort) -> Value:
    return e.node(op.type_name, *inputs, **op.attributes)


@emitter(ops.Split)
def split(e: NodeWriter, op: ops.Split, x: OutPort, sizes: OutPort) -> list[Value]:
    return e.nodes("Split", sizes.type.size or 0, x, i64(e, sizes), axis=op.axis)


@emitter(ops.Slice)
def slice_(
    e: NodeWriter,
    op: ops.Slice,
    x: OutPort,
    start: OutPort,
    stop: OutPort,
    step: OutPort,
    axes: OutPort,
) -> Value:
    return e.node("Slice", x, *(i64(e, port) for port in (start, stop, axes, step)))


@emitter(ops.Pad)
def pad(
    e: NodeWriter,
    op: ops.Pad,
    x: OutPort,
    begin: OutPort,
    end: OutPort,
    value: OutPort | None = None,
) -> Value | str:
    if op.mode == "symmetric":
        return "ONNX has no symmetric Pad"
    before, after = begin.ints(), end.ints()
    if before is not None and after is not None:
        return e.node("Pad", x, before + after, value, mode=op.mode)
    pads = e.node("Concat", i64(e, begin), i64(e, end), axis=0)
    return e.node("Pad", x, pads, value, mode=op.mode)


@emitter(ops.DepthToSpace)
def depth_to_space(e: NodeWriter, op: ops.DepthToSpace, x: OutPort) -> Value:
    mode = "DCR" if op.mode == "blocks_first" else "CRD"
    return e.node("DepthToSpace", x, blocksize=op.block_size, mode=mode)


@emitter(ops.SpaceToDepth)
def space_to_depth(e: NodeWriter, op: ops.SpaceToDepth, x: OutPort) -> Value:
    y = e.node("SpaceToDepth", x, blocksize=op.block_size)
    if op.mode == "blocks_first":
        return y
    # This opset only has blocks_first, so the channels are reordered afterwards.
    pixels = spatial_sizes(e, y)
    apart = e.node("Reshape", y, e.node("Concat", [0, op.block_size**2, -1], pixels, axis=0))
    return e.node("Reshape", e.node("Transpose", apart, perm=(0, 2, 1, 3, 4)), e.node("Shape", y))


@emitter(ops.Gather, ops.GatherElements, ops.GatherND)
def gather(e: NodeWriter, op: Op, x: OutPort, indices: OutPort) -> Value:
    return e.node(op.type_name, x, i64(e, indices), **op.attributes)


@emitter(ops.ScatterND, ops.ScatterElements)
def scatter(e: NodeWriter, op: Op, x: OutPort, indices: OutPort, updates: OutPort) -> Value:
    attributes = op.attributes
    attributes["reduction"] = _REDUCTIONS[attributes["reduction"]]
    return e.node(op.type_name, x, i64(e, indices), updates, **attributes)


@emitter(ops.ReduceSum, ops.ReduceMean, ops.ReduceProd, ops.ReduceMax, ops.ReduceMin)
def reduce(e: NodeWriter, op: ops.Reduce, x: OutPort, axes: OutPort) -> Value:
    if axes.type.size == 0 and e.opset < 18:
        return e.node("Identity", x)
    noop = None if axes.type.size else 1
    over = i64_vector(e, axes)
    return e.node(op.type_name, x, over, keepdims=op.keep_dims, noop_with_empty_axes=noop)


@emitter(ops.ArgMax, ops.ArgMin)
def arg_extreme(e: NodeWriter, op: ops.ArgExtreme, x: OutPort) -> Value:
    return e.node(op.type_name, x, axis=op.axis, keepdims=op.keep_dims, select_last_index=op.last)


@emitter(ops.TopK)
def top_k(e: NodeWriter, op: ops.TopK, x: OutPort, k: OutPort) -> list[Value]:
    return e.nodes("TopK", 2, x, i64_vector(e, k), axis=op.axis, largest=op.largest)


@emitter(ops.Unique)
def unique(e: NodeWriter, op: ops.Unique, x: OutPort) -> list[Value]:
    return e.nodes("Unique", 4, x, axis=None if x.rank == 1 else op.axis, sorted=op.sorted)
