"""Convolutions and poolings."""

from typing import TypeVar

import graphport_ops as ops
from graphport import Builder, OutPort
from graphport_openvino.old.queries import resizable
from graphport_openvino.old.rewrites import REWRITES
from graphport_ops import build

W = TypeVar("W", bound=ops.Windowed)

_OF_ONE_ROW = {"kernel": 1, "strides": 1, "dilations": 1}
_OF_ONE_ROW |= {"pads_begin": 0, "pads_end": 0, "output_padding": 0}


def _on_one_row(op: W) -> W:
    """The operator of one spatial axis, for an image whose height is 1."""
    given = {name: values for name, values in op.attributes.items() if name in _OF_ONE_ROW}
    return op.replace(**{n: (_OF_ONE_ROW[n], *values) for n, values in given.items() if values})


@REWRITES.add(ops.Convolution, ops.ConvolutionTranspose)
def convolution(
    b: Builder, op: ops.Grouped, x: OutPort, weights: OutPort, *bias: OutPort
) -> OutPort | None:
    if x.rank == 3:
        rows = [build.unsqueeze(b, port, [2]) for port in (x, weights)]
        return build.squeeze(b, b.add(_on_one_row(op), *rows, *bias), [2])
    if bias:
        return b.add(ops.Add(), b.add(op, x, weights), build.along_axis(b, bias[0], 1, x.rank))
    if isinstance(op, ops.ConvolutionTranspose) and any(op.output_padding):
        windows = op.windows(ops.kernel_of(weights))
        ends = [w.end - extra for w, extra in zip(windows, op.output_padding, strict=True)]
        y = b.add(op.replace(pads_end=[max(n, 0) for n in ends], output_padding=()), x, weights)
        return b.add(ops.Pad(), y, [0] * x.rank, [0, 0, *(max(-n, 0) for n in ends)])
    return None


@REWRITES.add(ops.MaxPool, ops.AvgPool)
def pool(b: Builder, op: ops.Pool, x: OutPort) -> OutPort | None:
    if x.rank == 3:
        return build.squeeze(b, b.add(_on_one_row(op), build.unsqueeze(b, x, [2])), [2])
    if not isinstance(op, ops.AvgPool) or not op.count_pads or op.ceil_mode:
        return None
    if op.auto_pad != "explicit" and resizable(x):
        return None
    windows = op.floor_windows(x.dims[2:])
    x = b.add(ops.Pad(), x, [0, 0, *(w.begin for w in windows)], [0, 0, *(w.end for w in windows)])
    return b.add(op.replace(auto_pad="explicit", pads_begin=(), pads_end=(), count_pads=False), x)
