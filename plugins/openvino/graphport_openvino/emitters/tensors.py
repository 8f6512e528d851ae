"""Operators that shape, move, index and reduce, and control flow."""

import numpy as np

import graphport_ops as ops
from graphport import DType, Op, OutPort, emitter
from graphport_openvino.layer import Layer

_PLAIN: dict[type[Op], Layer] = {
    ops.ShapeOf: Layer("ShapeOf", 3, {"output_type": "i64"}),
    ops.Broadcast: Layer("Broadcast", 3, {"mode": "bidirectional"}),
    ops.NonZero: Layer("NonZero", 3, {"output_type": "i64"}),
    ops.Tile: Layer("Tile", 1),
    ops.Slice: Layer("Slice", 8),
    ops.If: Layer("If", 8),
    ops.Loop: Layer("Loop", 5),
}
# The opset of operators whose attributes IR spells as we do.
_SAME_ATTRIBUTES: dict[type[Op], int] = {
    ops.Reshape: 1,
    ops.Concat: 1,
    ops.DepthToSpace: 1,
    ops.SpaceToDepth: 1,
    ops.CumSum: 3,
    ops.GatherElements: 6,
    ops.GatherND: 8,
}
_LOGICAL: dict[type[Op], str] = {
    ops.ReduceMax: "ReduceLogicalOr",
    ops.ReduceMin: "ReduceLogicalAnd",
}


@emitter(*_PLAIN)
def plain(op: Op, *inputs: OutPort) -> Layer:
    return _PLAIN[type(op)]


@emitter(*_SAME_ATTRIBUTES)
def same_attributes(op: Op, *inputs: OutPort) -> Layer:
    return Layer(op.type_name, _SAME_ATTRIBUTES[type(op)], op.attributes)


@emitter(ops.Squeeze, ops.Unsqueeze)
def squeeze(op: Op, x: OutPort, axes: OutPort) -> Layer:
    if axes.type.size == 0:  # To IR, no axes means all that have size 1.
        return Layer("Convert", 1, {"destination_type": x.dtype}, [x])
    return Layer(op.type_name, 1)


@emitter(ops.Transpose)
def transpose(op: ops.Transpose, x: OutPort) -> Layer:
    return Layer("Transpose", 1, inputs=[x, np.array(op.order, np.int64)])


@emitter(ops.Range)
def range_(op: ops.Range, start: OutPort, stop: OutPort, step: OutPort) -> Layer:
    return Layer("Range", 4, {"output_type": start.dtype})


@emitter(ops.Split)
def split(op: ops.Split, x: OutPort, sizes: OutPort) -> Layer:
    return Layer("VariadicSplit", 1, inputs=[x, np.array(op.axis, np.int64), sizes])


@emitter(ops.Pad)
def pad(op: ops.Pad, x: OutPort, begin: OutPort, end: OutPort, *value: OutPort) -> Layer | str:
    if op.mode == "wrap":
        return "IR has no wrapping Pad"
    return Layer("Pad", 12, {"pad_mode": op.mode})


@emitter(ops.Gather)
def gather(op: ops.Gather, x: OutPort, indices: OutPort) -> Layer:
    return Layer("Gather", 8, {"batch_dims": 0}, [x, indices, np.array(op.axis, np.int64)])


@emitter(ops.ScatterND)
def scatter_nd(op: ops.ScatterND, *inputs: OutPort) -> Layer:
    return Layer("ScatterNDUpdate", 15, op.attributes)


@emitter(ops.ScatterElements)
def scatter_elements(op: ops.ScatterElements, *inputs: OutPort) -> Layer:
    data = {"reduction": op.reduction, "use_init_val": True}
    return Layer("ScatterElementsUpdate", 12, data, [*inputs, np.array(op.axis, np.int64)])


@emitter(ops.ReduceSum, ops.ReduceMean, ops.ReduceProd, ops.ReduceMax, ops.ReduceMin)
def reduce(op: ops.Reduce, x: OutPort, axes: OutPort) -> Layer:
    logical = _LOGICAL.get(type(op)) if x.dtype is DType.boolean else None
    return Layer(logical or op.type_name, 1, op.attributes)


@emitter(ops.TopK)
def top_k(op: ops.TopK, x: OutPort, k: OutPort) -> Layer:
    data = {"axis": op.axis, "mode": "max" if op.largest else "min", "sort": "value"}
    return Layer("TopK", 11, data | {"index_element_type": "i64", "stable": True})


@emitter(ops.Unique)
def unique(op: ops.Unique, x: OutPort) -> Layer:
    data = {"sorted": op.sorted, "index_element_type": "i64", "count_element_type": "i64"}
    return Layer("Unique", 10, data, [x] if x.rank == 1 else [x, np.array(op.axis, np.int64)])
