"""Neighbours that a reader of IR 10 would join wrongly."""

import graphport_ops as ops
from graphport import Context, Graph, Op
from graphport_openvino.old.dialects import IR7, dialect_of
from graphport_openvino.workarounds.dataflow import bar


def fusions(graph: Graph, context: Context) -> None:
    if dialect_of(context) is IR7:
        return
    for node in graph.nodes(ops.Pad):
        for reader in node.out_port().consumers:
            if _pads_otherwise(reader.node.op):
                bar(reader)


def _pads_otherwise(op: Op) -> bool:
    """2021.4 adds a Pad's zeros to the padding of the next layer, whatever that stands for."""
    if isinstance(op, ops.Convolution):
        return op.auto_pad != "explicit"
    return isinstance(op, ops.Windowed)
