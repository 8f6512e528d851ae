"""Quantized convolutions that the 8-bit kernels get wrong."""

import numpy as np

import graphport_ops as ops
from graphport import Context, Dim, DType, Graph, Node, dims
from graphport_openvino.analysis.byte_layers import is_depthwise, path_from_bytes
from graphport_openvino.analysis.dataflow import insert_barrier, is_transposed, layer_type
from graphport_openvino.ir.native import Native
from graphport_openvino.workarounds import NEWEST, defect, late_pass, sample
from graphport_ops.terms import Term

_GEOMETRY = "strides", "dilations", "pads_begin", "pads_end", "auto_pad"


def _in_bytes(op: ops.Grouped, x: Term, *weight_shape: int) -> Term:
    grid = np.float32(0.125), np.int8(0)
    weights = x.b.add(ops.Dequantize(), (sample(*weight_shape) * 30).astype(np.int8), grid[0])
    return x.apply(ops.Quantize(), *grid).apply(ops.Dequantize(), *grid).apply(op, weights)


_HOLLOW = ops.Convolution(dilations=(1, 2), pads_begin=(0, 1), pads_end=(1, 1))
_DEEP = ops.Convolution(pads_begin=(1, 0, 0), pads_end=(1, 0, 0))


@defect(
    "gets columns of a strided transposed convolution of i8 wrong, on a CPU with AVX-512",
    lambda x: _in_bytes(ops.ConvolutionTranspose(strides=(1, 3)), x, 2, 2, 2, 4),
    sample(1, 2, 3, 8),
    seen_in=[NEWEST],
)
@defect(
    "does so for an 8-bit convolution with a window that sees only padding",
    lambda x: _in_bytes(_HOLLOW, x, 4, 3, 3, 2),
    sample(1, 3, 4, 1),
    seen_in=[NEWEST],
)
@defect(
    "does so for one with groups of one channel, if sizes vary",
    lambda x: _in_bytes(ops.Convolution(groups=2, strides=(3, 2)), x, 8, 1, 1, 3),
    sample(2, 2, 3, 3),
    dynamic=True,
    seen_in=[NEWEST],
)
@defect(
    "does so for one over a padded volume of one channel and one layer",
    lambda x: _in_bytes(_DEEP, x, 4, 1, 2, 2, 3),
    sample(1, 1, 1, 3, 11),
)
@defect(
    "is inexact in a grouped 8-bit convolution of a volume, on a CPU without AVX-512",
    lambda x: _in_bytes(ops.Convolution(groups=2), x, 2, 1, 3, 1, 3),
    sample(1, 2, 4, 2, 5),
    seen_in=[NEWEST],
)
@late_pass("ir-byte-convolutions")
def byte_convolutions(graph: Graph, context: Context) -> None:
    """Convolve in f32 where the kernels for bytes go wrong."""
    if not any(layer_type(node) == "FakeQuantize" for node in graph.nodes()):
        return
    for node in graph.nodes(ops.Grouped, Native):
        if isinstance(node.op, ops.Grouped) or layer_type(node).startswith("GroupConvolution"):
            path = path_from_bytes(node.sources[0])
            if path and _goes_wrong(node, path[0].sources[0].dtype):
                insert_barrier(node.in_port())


def _goes_wrong(node: Node, dtype: DType) -> bool:
    x, weights = node.sources[:2]
    data = dict(node.op.data) if isinstance(node.op, Native) else node.op.attributes
    op, sizes = ops.Convolution(**{name: data[name] for name in _GEOMETRY}), x.dims[2:]
    if is_transposed(node):
        return dtype is DType.i8 and max(op.strides, default=1) > 1
    if isinstance(node.op, Native) and len(sizes) == 3:
        return True
    channels, *kernel = weights.dims[-len(sizes) - 1 :]
    if is_depthwise(node) or not all(isinstance(size, int) for size in kernel):
        return False
    if channels == 1 and (isinstance(node.op, Native) or len(sizes) == 3):
        return True
    taps = [size for size in kernel if isinstance(size, int)]
    return any(_may_miss(op, taps, axis, size) for axis, size in enumerate(sizes))


def _may_miss(op: ops.Convolution, kernel: list[int], axis: int, size: Dim) -> bool:
    """Whether a window lies in the padding of this axis, or has the data between its taps."""
    window = op.windows(kernel)[axis]
    if max(window.begin, window.end) >= window.extent:
        return True
    for small in (n for n in range(1, window.dilation) if dims.may_equal(size, n)):
        window = op.windows(kernel, [small] * len(kernel))[axis]
        starts = range(-window.begin, small + window.end - window.extent + 1, window.stride)
        if any(start % window.dilation >= small for start in starts):
            return True
    return False
