"""Convolutions with a bias or with groups."""

import graphport_ops as ops
from graphport import Builder, Match, OutPort, patterns
from graphport_openvino.emitters.neural import convolution_type, geometry
from graphport_openvino.ir.native import add_native
from graphport_openvino.layer import Layer
from graphport_openvino.lowerings import lowering
from graphport_ops import build


def _has_bias_or_groups(port: OutPort) -> bool:
    if port.rank > 5:  # It is decomposed into fewer spatial axes first.
        return False
    return len(port.node.in_ports) == 3 or port.node.op_as(ops.Grouped).groups > 1


@lowering(
    "ir-convolution",
    patterns.op((ops.Convolution, ops.ConvolutionTranspose), where=_has_bias_or_groups),
)
def convolution(b: Builder, match: Match) -> OutPort:
    """Give groups an axis of their own in the weights, and add the bias in a layer of its own."""
    op, result = match.root.op_as(ops.Grouped), match.root.out_port()
    x, weights, *bias = match.root.sources
    if op.groups == 1:
        y = b.add(op, x, weights)
    else:
        layer = Layer(f"Group{convolution_type(op)}", 1, geometry(op, ops.kernel_of(weights)))
        rest = [size for size in weights.dims[1:] if isinstance(size, int)]
        fixed = len(rest) == weights.rank - 1
        sizes = b.constant(rest) if fixed else build.shape(b, weights, range(1, weights.rank))
        y = add_native(b, layer, result.type, x, build.reshape(b, weights, op.groups, -1, sizes))
    return b.add(ops.Add(), y, build.along_axis(b, bias[0], 1, result.rank)) if bias else y
