"""Compressed weights, in the layout that OpenVINO multiplies by without rearranging it."""

import graphport_ops as ops
from graphport import Context, Graph, graph_pass
from graphport_openvino.lowerings import writes_ir11


@graph_pass(
    "ir-compressed-weights", phase="back", graph_condition=writes_ir11, run_before=["decompose"]
)
def compressed_weights(graph: Graph, context: Context) -> None:
    """Store compressed weights with a row for each output of their products."""
    for node in graph.nodes(ops.Decompress):
        if (op := node.op_as(ops.Decompress)).axis == 0:
            op.transpose(node)
