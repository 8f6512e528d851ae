"""Merging consecutive nodes that one node can replace. Transposes have a pass of their own."""

import graphport_ops as ops
from graphport import Builder, Context, DType, Graph, Node, OutPort, dims, graph_pass
from graphport_transforms.helpers import FOLDS, RESHAPES, builder_for
from graphport_transforms.shape_folding import constant_target

_DIGITS = {DType.bf16: 8, DType.f16: 11, DType.f32: 24, DType.f64: 53}


@graph_pass("merge-reshapes", group=FOLDS, run_before=["fold-pads"])
def merge_reshapes(graph: Graph, context: Context) -> None:
    """Replace Reshapes, Squeezes and Unsqueezes in a row by one of them, or by none."""
    for node in graph.nodes(*RESHAPES):
        first = node.sources[0].node
        if isinstance(first.op, RESHAPES) and node.is_used:
            b = builder_for(node, [first])
            if merged := _merged_unit_axes(b, first, node) or _merged_reshape(b, first, node):
                b.replace(node, merged)


def _merged_unit_axes(b: Builder, first: Node, second: Node) -> OutPort | None:
    """Squeezes and Unsqueezes need no sizes, so they are merged without a Reshape."""
    x = first.sources[0]
    if x.shape is None:
        return None
    layout: list[int | None] = list(range(x.rank))
    for node in (first, second):
        axes = node.sources[1].ints()
        if axes is None or isinstance(node.op, ops.Reshape):
            return None
        if isinstance(node.op, ops.Squeeze):
            gone = {axis % len(layout) for axis in axes}
            layout = [axis for index, axis in enumerate(layout) if index not in gone]
        else:
            for index in sorted(axis % (len(layout) + len(axes)) for axis in axes):
                layout.insert(index, None)
    removed = [axis for axis in range(x.rank) if axis not in layout]
    added = [index for index, axis in enumerate(layout) if axis is None]
    if removed == added:
        return x
    if removed and added:
        return None
    return ops.build.unsqueeze(b, ops.build.squeeze(b, x, removed), added)


def _merged_reshape(b: Builder, first: Node, second: Node) -> OutPort | None:
    x, y, op = first.sources[0], second.out_port(), second.op
    fixed = not b.graph.resizable and x.shape is not None and y.shape is not None
    if fixed and x.shape == y.shape:
        return x
    if isinstance(op, ops.Reshape):
        target = second.sources[1]
        sizes = target.ints() if b.graph.resizable else ops.checks.current_dims(target)
        if not op.special_zero or (sizes and not any(dims.may_equal(size, 0) for size in sizes)):
            return b.add(op, x, target)
    if fixed and (constant := constant_target(x.dims, y.dims)) is not None:
        return b.add(ops.Reshape(special_zero=True), x, constant)
    return None


@graph_pass("merge-converts", group=FOLDS, run_before=["fold-pads"])
def merge_converts(graph: Graph, context: Context) -> None:
    """Skip a Convert that loses nothing and feeds another."""
    for node in graph.nodes(ops.Convert):
        first = node.sources[0].node
        # A Widen is there to be kept.
        if type(node.op) is type(first.op) is ops.Convert and node.is_used:
            x, between, last = first.sources[0], first.out_port().dtype, node.out_port().dtype
            # Out of range, a float becomes another integer than an integer would.
            same_rules = x.dtype.is_float or not between.is_float or not last.is_integer
            if _holds(between, x.dtype) and (same_rules or _holds(last, x.dtype)):
                b = builder_for(node, [first])
                b.replace(node, ops.build.cast(b, x, last))


def _holds(wide: DType, narrow: DType) -> bool:
    """Whether every value of one type is a value of another."""
    if narrow.is_complex or wide.is_complex:
        return False
    if narrow is DType.boolean or narrow is wide:
        return True
    if narrow.is_float:
        return wide.is_float and wide.bits > narrow.bits
    if wide.is_float:
        return narrow.bits <= _DIGITS[wide]
    (least, greatest), (lower, upper) = narrow.limits, wide.limits
    return wide.is_integer and lower <= least and greatest <= upper
