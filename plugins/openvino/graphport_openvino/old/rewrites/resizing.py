"""Resizing that no layer does in one step."""

import numpy as np

import graphport_ops as ops
from graphport import Array, Builder, DType, OutPort
from graphport_openvino.old.queries import resizable
from graphport_openvino.old.resizing import Axis, axes_of, changes, keeps_ratio, kernel_of
from graphport_openvino.old.rewrites import REWRITES
from graphport_openvino.old.rewrites.movement import take
from graphport_ops import build


@REWRITES.add(ops.Interpolate)
def interpolate(b: Builder, op: ops.Interpolate, x: OutPort, target: OutPort) -> OutPort | None:
    axes = axes_of(op, x, target)
    if axes is None:
        return None
    kernel = kernel_of(op, axes)
    if (kernel or resizable(x)) and (image := as_image(b, op, x, target, axes)):
        return image
    if resizable(x):
        if op.by == "sizes" or not kernel or not all(keeps_ratio(op, axis) for axis in axes):
            return None
        old = build.cast(b, build.shape(b, x, [axis.index for axis in axes]), DType.f32)
        new = build.cast(b, b.add(ops.Multiply(), old, target), DType.i64)
        return b.add(op.replace(by="sizes"), x, new)
    for axis in axes:
        if op.mode == "nearest":
            x = take(b, x, axis.index, op.nearest_indices(axis.old, axis.wanted))
        elif changes(op, axis) or op.coordinates == "tf_half_pixel_for_nn":
            x = _filtered(b, x, axis.index, op.weights(axis.old, axis.wanted).astype(np.float32))
    return x


def as_image(
    b: Builder, op: ops.Interpolate, x: OutPort, target: OutPort, axes: list[Axis]
) -> OutPort | None:
    """The same resize of exactly the spatial axes of [N,C,...], if it is not that already."""
    named = [axis.index for axis in axes]
    spatial = list(range(2, x.rank))
    if x.rank in (4, 5) and named == spatial:
        return None
    if x.rank < 4:
        image = build.unsqueeze(b, x, range(4 - x.rank))
        moved = op.replace(axes=[axis + 4 - x.rank for axis in named])
        return build.squeeze(b, b.add(moved, image, target), range(4 - x.rank))
    resized = [axis.index for axis in axes if changes(op, axis)]
    if resizable(x):
        # Any named axis may change later, but for the batch and the channels.
        resized = [axis for axis in named if axis in resized or _is_spatial(axis, resized, x.rank)]
    if x.rank > 5 or len(resized) > len(spatial):
        return None
    order = list(range(x.rank))
    if min(resized, default=2) < 2:
        order.sort(key=lambda axis: axis in resized)
    same = build.shape(b, x) if op.by == "sizes" else b.constant([1] * x.rank, target.dtype)
    parts = [
        b.add(ops.Gather(), target, [named.index(axis)])
        if axis in named
        else b.add(ops.Gather(), same, [axis])
        for axis in order[2:]
    ]
    image = b.add(ops.Transpose(order=order), x)
    image = b.add(op.replace(axes=spatial), image, b.add(ops.Concat(axis=0), *parts))
    return b.add(ops.Transpose(order=np.argsort(order).tolist()), image)


def _is_spatial(axis: int, resized: list[int], rank: int) -> bool:
    return 0 < axis < rank - 1 if 1 in resized else axis > 1


def _filtered(b: Builder, x: OutPort, axis: int, weights: Array) -> OutPort:
    """Multiply one axis by a matrix of the shape [new, old]."""
    order = [*(other for other in range(x.rank) if other != axis), axis]
    y = b.add(ops.MatMul(transpose_b=True), b.add(ops.Transpose(order=order), x), weights)
    return b.add(ops.Transpose(order=np.argsort(order).tolist()), y)
