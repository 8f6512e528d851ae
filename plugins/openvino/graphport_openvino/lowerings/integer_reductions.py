"""Reductions of integers."""

import graphport_ops as ops
from graphport import LOWERING, Context, Graph, Result, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir


@graph_pass("ir-integer-reduction", phase="back", group=LOWERING, graph_condition=writes_ir)
def integer_reduction(graph: Graph, context: Context) -> None:
    """Keep OpenVINO from fusing arithmetic into a reduction of integers, which it gets wrong."""
    for node in graph.nodes(ops.Reduce):
        x, y = node.sources[0], node.out_port()
        if y.dtype.is_integer and y.consumer_count == 1:  # It fuses only a sole consumer.
            (reader,) = y.consumers
            op = reader.node.op
            # After the reduction of a vector, its only mistake is to swap the operands.
            swaps = reader.index > 0 and isinstance(op, ops.Binary) and not op.commutative
            if (swaps or x.shape is None or x.rank > 1) and not isinstance(op, Result):
                y.insert(ops.Maximum(), y)
