"""Resizing that the CPU plugin cannot do in one layer."""

import graphport_ops as ops
from graphport import Builder, Decline, Match, OutPort, dims, patterns
from graphport_openvino.lowerings import lowering
from graphport_openvino.workarounds import defect, sample
from graphport_ops import build


@defect(
    "may skip the batch and the channels as it resizes",
    lambda x: x.apply(ops.Interpolate(axes=(1, 2, 3), by="sizes", mode="cubic"), [4, 3, 3]),
    sample(1, 2, 2, 2),
)
@lowering(
    "ir-resize-any-axis",
    patterns.op(ops.Interpolate, patterns.value("x"), patterns.value("target")),
)
def resize_any_axis(b: Builder, match: Match) -> OutPort:
    """Resize the batch or the channels as the height of an image, one axis at a time."""
    op, x, target = match.root.op_as(ops.Interpolate), match["x"], match["target"]
    axes, resized = [axis % x.rank for axis in op.axes], match.root.out_port()
    scales = target.current_value if op.by == "scales" else None
    leading = [
        not dims.may_equal(x.dims[axis], resized.dims[axis]) if scales is None else scales[i] != 1
        for i, axis in enumerate(axes)
        if axis < 2
    ]
    if x.rank < 4 or (x.rank, len(axes)) == (4, 2) or (x.rank < 6 and not any(leading)):
        raise Decline("the runtime resizes these axes in one layer")
    for index, axis in enumerate(axes):
        before, after = range(axis), range(axis + 1, x.rank)
        width = build.count(b, x, after)
        image = build.reshape(b, x, 1, build.count(b, x, before), build.size(b, x, axis), width)
        same_width = build.as_vector(b, width) if op.by == "sizes" else [1]
        wanted = b.add(ops.Concat(axis=0), b.add(ops.Gather(), target, [index]), same_width)
        image = b.add(op.replace(axes=(2, 3)), image, wanted)
        height = build.size(b, image, 2)
        x = build.reshape(b, image, build.shape(b, x, before), height, build.shape(b, x, after))
    return x
