"""Convolutions that give one column, which the kernels for AVX-512 get wrong."""

import graphport_ops as ops
from graphport import LOWERING, Builder, Decline, Match, Node, OutPort, dims, patterns, replacement
from graphport_openvino.analysis.dataflow import reachable
from graphport_openvino.lowerings import writes_ir11
from graphport_openvino.workarounds import defect, sample

_PER_AXIS = "strides", "dilations", "pads_begin", "pads_end"
_ACROSS = ops.Convolution(strides=(1, 2))


@defect(
    "strides down the rows of one channel if the result is one column, on a CPU with AVX-512",
    lambda x: x.apply(_ACROSS, sample(4, 1, 3, 3)),
    sample(2, 1, 8, 4),
)
@defect(
    "does so too once it has moved the stride of a 1 by 1 convolution there",
    lambda x: x.apply(ops.Convolution(), sample(4, 1, 3, 3)).apply(_ACROSS, sample(4, 4, 1, 1)),
    sample(2, 1, 8, 4),
)
@replacement(
    "ir-single-columns",
    patterns.op(ops.Convolution, where=lambda y: y.shape is not None and y.rank in (4, 5)),
    phase="back",
    group=LOWERING,
    graph_condition=writes_ir11,
    run_before=["ir-convolution"],
)
def single_columns(b: Builder, match: Match) -> OutPort:
    """Swap the rows and columns of a convolution that strides only across, and may not move."""
    op, y = match.root.op_as(ops.Convolution), match.root.out_port()
    x, weights, *bias = match.root.sources
    down, across = op.windows(ops.kernel_of(weights))[-2:]
    if not down.stride == 1 < across.stride:
        raise Decline("it has other strides")
    if not b.graph.resizable and (y.dims[-2] == 1 or not dims.may_equal(y.dims[-1], 1)):
        raise Decline("the result is no column")
    if not any(_has_one_channel(port.node) for port in reachable([y], _takers_of_strides)):
        raise Decline("another kernel computes it")
    swap = ops.Transpose(order=(*range(y.rank - 2), y.rank - 1, y.rank - 2))
    given = {name: tuple(op.attributes[name]) for name in _PER_AXIS}
    swapped = op.replace(**{name: v[:-2] + v[:-3:-1] for name, v in given.items()})
    return b.add(swap, b.add(swapped, b.add(swap, x), b.add(swap, weights), *bias))


def _has_one_channel(node: Node) -> bool:
    """Whether it is a convolution of one channel in each group, but not a depthwise one."""
    op = node.op
    if not isinstance(op, ops.Convolution) or node.sources[1].dims[1] != 1:
        return False
    return op.groups == 1 or node.out_port().dims[1] != op.groups


def _takers_of_strides(port: OutPort) -> list[OutPort]:
    """The inputs whose layers the runtime may hand this layer's strides to."""
    op, sources = port.node.op, port.node.sources
    if isinstance(op, ops.Convolution):
        return sources[:1] if max(ops.kernel_of(sources[1])) == 1 else []
    return sources if isinstance(op, ops.Elementwise | ops.BatchNorm) else []
