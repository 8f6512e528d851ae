"""Which layers the runtime may compute in 8 bits, and with which kernels."""

import graphport_ops as ops
from graphport import Node, OutPort
from graphport_openvino.analysis.dataflow import layer_type, moved_inputs

_ON_STEPS = (
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Relu, ops.Clamp),
    *(ops.MaxPool, ops.AvgPool, ops.Interpolate, ops.ReduceMean),
)


def path_from_bytes(port: OutPort) -> list[Node]:
    """The nodes from the widening of bytes to this port, if the runtime may keep them as bytes."""
    path = [port.node]
    while not isinstance((node := path[-1]).op, ops.Widen):
        data = node.sources if isinstance(node.op, _ON_STEPS) else moved_inputs(node)
        varying = [source for source in data if source.constant is None]
        if not varying or isinstance(node.op, ops.Barrier):
            return []
        path.append(varying[0].node)
    return path[::-1] if path[-1].sources[0].dtype.bits == 8 else []


def is_depthwise(node: Node) -> bool:
    return layer_type(node) == "GroupConvolution" and node.sources[1].dims[1:3] == (1, 1)
