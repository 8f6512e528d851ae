"""Integer layers that the CPU plugin computes rightly only on their own."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, Node, Result
from graphport_openvino.workarounds.dataflow import bar
from graphport_openvino.workarounds.declaring import defect, late
from graphport_openvino.workarounds.ranges import Ranges
from graphport_ops.workarounds import works_around

_IN_F32 = ops.Select | ops.Abs | ops.Relu | ops.Mod | ops.FloorMod | ops.Power


@works_around(
    defect(
        "fuses arithmetic wrongly into a reduction of integers",
        lambda x: 17 / (x % 5).sum(0),
        np.array([1, 3], np.int32),
    ),
    defect(
        "computes a Maximum of integers in f32 once it is fused with a layer that is",
        lambda x, y: (y.to(DType.i32) % 7).at_least(x),
        *(np.array([2**24 + 1], np.int32), np.array([3], np.int16)),
    ),
)
@late("ir-integer-reduction", nested=False)
def integer_fusions(graph: Graph, context: Context) -> None:
    """Keep OpenVINO from fusing layers on integers where that changes their results."""
    ranges = Ranges(graph)
    for node in list(graph.walk(ops.Maximum, ops.Minimum, ops.Barrier)):
        if node.out_port().dtype.is_integer:
            _keep_out_of_f32(node, ranges)
    for node in graph.walk(ops.Reduce):
        x, y = node.sources[0], node.out_port()
        if y.dtype.is_integer and y.consumer_count == 1:  # It fuses only a sole consumer.
            (reader,) = y.consumers
            op = reader.node.op
            # After the reduction of a vector, its only mistake is to swap the operands.
            swaps = reader.index > 0 and isinstance(op, ops.Binary) and not op.commutative
            if (swaps or x.shape is None or x.rank > 1) and not isinstance(op, Result):
                bar(reader)


def _keep_out_of_f32(node: Node, ranges: Ranges) -> None:
    before = [port for port in node.in_ports if _is_in_f32(port.source.node)]
    after = [port for port in node.out_port().consumers if _is_in_f32(port.node)]
    if (before or after) and not all(ranges[port].is_small for port in node.sources):
        for port in before + after:
            port.insert(ops.BitwiseOr(), port.source)  # A barrier is a Maximum, and would be fused.


def _is_in_f32(node: Node) -> bool:
    """A conversion counts, as it may vanish from between the two, or be fused itself."""
    return isinstance(node.op, _IN_F32 | ops.Comparison | ops.Convert | ops.Maximum | ops.Minimum)
