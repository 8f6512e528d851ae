"""Resizing as Interp or Resample."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

import graphport_ops as ops
from graphport import Builder, Context, Decline, DType, Match, Node, Op, OutPort, Types
from graphport_openvino.old.resizing import Axis, axes_of, kernel_of
from graphport_ops import build

_RESAMPLE_TYPES = {"nearest": "NEAREST", "half_pixel": "LINEAR"}
_MAX_SHRINK = 64


class Resize(Op):
    """An Interp or a Resample. Inputs: those of `source`, and the output's shape if it is fed."""

    source: Op
    layer_type: str
    data: Sequence[tuple[str, Any]]

    def infer(self, x: OutPort, target: OutPort, *shape: OutPort) -> Types:
        return self.source.infer(x, target)

    def decompose(self, b: Builder, x: OutPort, target: OutPort, *shape: OutPort) -> OutPort:
        return b.add(self.source, x, target)


def interp_or_resample(b: Builder, match: Match) -> OutPort:
    if isinstance(match.root.op, ops.AreaResize):
        return _area(b, match)
    op, (x, target) = match.root.op_as(ops.Interpolate), match.root.sources
    axes = axes_of(op, x, target)
    if axes is None or x.dtype is not DType.f32:
        raise Decline("it does not resize floats to a known size")
    if x.rank not in (4, 5) or [axis.index for axis in axes] != list(range(2, x.rank)):
        raise Decline("it does not resize the spatial axes of an image")
    kernel = kernel_of(op, axes)
    data: dict[str, Any]
    if op.mode == "cubic" and match.context.options["ir_cubic_area"]:
        kind, data = "Resample", _resample("CUBIC")
        _warn_of_type(match.context, match.root, "CUBIC")
    elif kernel in _RESAMPLE_TYPES:
        if kernel != "nearest" and x.rank == 5:
            return _in_two_steps(b, op, x, target)
        kind, data = "Resample", _resample(_RESAMPLE_TYPES[kernel])
    elif kernel and x.rank == 4:
        kind = "Interp"
        data = {"align_corners": int(kernel == "align_corners"), "pad_beg": 0, "pad_end": 0}
    else:
        raise Decline("neither layer samples where it does")
    return _layer(b, op, x, target, kind, data)


def _layer(
    b: Builder, op: ops.Interpolate, x: OutPort, target: OutPort, kind: str, data: dict[str, Any]
) -> OutPort:
    axes, fed = axes_of(op, x, target) or [], []
    factor = None if b.graph.resizable else _factor(op, axes, kind)
    if factor:
        data |= factor
    elif kind == "Interp" and not b.graph.resizable:
        data |= {"height": axes[0].new, "width": axes[1].new}
    else:
        fed = [_output_shape(b, x, target, op.by)]
    return b.add(Resize(source=op, layer_type=kind, data=list(data.items())), x, target, *fed)


def _in_two_steps(b: Builder, op: ops.Interpolate, x: OutPort, target: OutPort) -> OutPort:
    """2020.1 is linear on two axes only. So each slice is resized, and then the depth."""

    def resample(image: OutPort, wanted: OutPort) -> OutPort:
        return _layer(b, op.replace(axes=(2, 3)), image, wanted, "Resample", _resample("LINEAR"))

    slices = build.reshape(b, x, build.shape(b, x, [0]), -1, build.shape(b, x, [3, 4]))
    slices = resample(slices, b.add(ops.Gather(), target, [1, 2]))
    area = build.shape(b, slices, [2, 3])
    columns = build.reshape(b, slices, build.shape(b, x, [0, 1, 2]), -1)
    same = build.shape(b, columns, [3]) if op.by == "sizes" else [1]
    wanted = b.add(ops.Concat(axis=0), b.add(ops.Gather(), target, [0]), same)
    columns = resample(columns, wanted)
    return build.reshape(b, columns, build.shape(b, columns, [0, 1, 2]), area)


def _area(b: Builder, match: Match) -> OutPort:
    op, (x, target) = match.root.op_as(ops.AreaResize), match.root.sources
    if not match.context.options["ir_cubic_area"] or op.align_corners:
        raise Decline("it is written as sums of pixels")
    if x.rank != 4 or len(op.axes) != 2 or target.current_value is None:
        raise Decline("it does not resize an image to a known size")
    _warn_of_type(match.context, match.root, "AREA")
    named = [axis % 4 for axis in op.axes]
    order = [*(axis for axis in range(4) if axis not in named), *named]
    image = b.add(ops.Transpose(order=order), x)
    data = list(_resample("AREA").items())
    layer = Resize(source=op.replace(axes=(2, 3)), layer_type="Resample", data=data)
    image = b.add(layer, image, target, _output_shape(b, image, target, "sizes"))
    return b.add(ops.Transpose(order=np.argsort(order).tolist()), image)


def _warn_of_type(context: Context, node: Node, kind: str) -> None:
    context.warn(
        f"{node.label} is written as a Resample of the type {kind}, which the CPU runtimes "
        "refuse or miscompute; it has not been run on any other device"
    )


def _resample(kind: str) -> dict[str, Any]:
    # 2020.2 demands a factor even where a second input gives the shape.
    return {"type": f"caffe.ResampleParameter.{kind}", "antialias": 0, "factor": 1}


def _factor(op: ops.Interpolate, axes: list[Axis], kind: str) -> dict[str, Any] | None:
    """The attributes that scale every axis as the source does, at other sizes too."""
    scale = axes[0].wanted
    if op.by != "scales" or any(axis.wanted != scale for axis in axes):
        return None
    if scale % 1 == 0:
        return {"factor": int(scale)}
    if kind == "Resample":  # It rounds sizes up, and the source rounds them down.
        exact = all(np.float32(axis.old) * np.float32(scale) == axis.new for axis in axes)
        return {"factor": scale} if exact else None
    zoom, shrink = Fraction(scale).limit_denominator(_MAX_SHRINK).as_integer_ratio()
    if np.float32(zoom) / np.float32(shrink) == scale:
        return {"zoom_factor": zoom, "shrink_factor": shrink}
    return {"factor": scale}


def _output_shape(b: Builder, x: OutPort, target: OutPort, by: str) -> OutPort:
    """As floats, which is all that Interp reads. Both layers drop their fractions."""
    shape = build.cast(b, build.shape(b, x), DType.f32)
    sizes = build.cast(b, target, DType.f32)
    if by == "scales":
        sizes = b.add(ops.Multiply(), b.add(ops.Gather(), shape, list(range(2, x.rank))), sizes)
    return b.add(ops.Concat(axis=0), b.add(ops.Gather(), shape, [0, 1]), sizes)
