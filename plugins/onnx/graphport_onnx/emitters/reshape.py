"""Reshape. Before opset 14, a size of 0 always copies the input's, and cannot stand for itself."""

import graphport_ops as ops
from graphport import DType, OutPort, dims, emitter
from graphport_onnx.emitter import Input, NodeWriter, Value
from graphport_onnx.emitters.tensors import i64


@emitter(ops.Reshape)
def reshape(e: NodeWriter, op: ops.Reshape, x: OutPort, shape: OutPort) -> Value:
    known = shape.ints()
    if op.special_zero or (known is not None and 0 not in known):
        return e.node("Reshape", x, i64(e, shape))
    if e.opset >= 14:
        return e.node("Reshape", x, i64(e, shape), allowzero=1)
    if shape.elements is None or (x.node.graph.resizable and known is None):
        return _to_any_shape(e, x, shape, may_infer=True)
    sizes, own = shape.elements.tolist(), () if x.node.graph.resizable else x.shape or ()
    zeros = [axis for axis, size in enumerate(sizes) if dims.may_equal(size, 0)]
    never_empty = own and dims.bounds(dims.product(own))[0] > 0
    if never_empty or all(own[axis : axis + 1] == (sizes[axis],) for axis in zeros):
        return e.node("Reshape", x, i64(e, shape))
    may_infer = any(dims.bounds(size)[0] < 0 for size in sizes)
    others = sizes[: zeros[0]] + sizes[zeros[0] + 1 :]
    if all(isinstance(size, int) and size > 0 for size in others):
        return e.node("Reshape", x, [*others[: zeros[0]], -1, *others[zeros[0] :]])
    return _to_any_shape(e, x, shape, may_infer)


def _to_any_shape(e: NodeWriter, x: OutPort, shape: OutPort, may_infer: bool) -> Value:
    """The first 0 is inferred. Any other is a 1 at first, which a Tile then repeats no times."""
    wanted = i64(e, shape)
    present = e.node("Cast", wanted, to=DType.boolean)
    sizes, order = e.node("Where", present, wanted, [1]), wanted
    if may_infer:
        # A -1 beside a 0 stands for what the sizes that are not 0 leave.
        own = e.node("Shape", x)
        own = e.node("Where", e.node("Cast", own, to=DType.boolean), own, [1])
        left = e.node("Div", _product(e, own), _product(e, e.node("Abs", sizes)))
        sizes = e.node("Where", e.node("Less", wanted, [0]), left, sizes)
        order = e.node("Where", present, wanted, [-2])
    inferred = e.node("ArgMin", e.node("Cast", order, to=DType.f32))
    y = e.node("Reshape", x, e.node("ScatterElements", sizes, inferred, [-1]))
    repeats = e.node("Cast", present, to=DType.i64)
    if x.dtype is DType.bf16:  # onnxruntime cannot tile it.
        wide = e.node("Tile", e.node("Cast", y, to=DType.f32), repeats)
        return e.node("Cast", wide, to=x.dtype)
    return e.node("Tile", y, repeats)


def _product(e: NodeWriter, sizes: Input) -> Value:
    return e.node("ReduceProd", e.node("Concat", sizes, [1], axis=0))
