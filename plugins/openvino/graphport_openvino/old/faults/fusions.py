"""Neighbours that a reader of IR 10 would join wrongly, and steps that it would drop."""

import graphport_ops as ops
from graphport import Context, Graph, Node, Op
from graphport_openvino.old.dialects import IR7, IR10_OPSET1, dialect_of
from graphport_openvino.workarounds.dataflow import bar
from graphport_ops.terms import Term

_NEGLECTED = 1.1e-5


def fusions(graph: Graph, context: Context) -> None:
    dialect = dialect_of(context)
    if dialect is IR7:
        return
    if dialect is IR10_OPSET1:
        for node in list(graph.nodes(ops.Add, ops.Subtract, ops.Multiply, ops.Divide)):
            _keep_small_step(node)
    for node in graph.nodes(ops.Pad):
        for reader in node.out_port().consumers:
            if _pads_otherwise(reader.node.op):
                bar(reader)


def _keep_small_step(node: Node) -> None:
    """The readers of 2020 drop a term near 0, such as an epsilon, and a factor near 1.

    They keep the same step of the opposite sign.
    """
    (port, operand), scales = node.sources, isinstance(node.op, ops.Multiply | ops.Divide)
    if operand.constant is None or port.current_value is not None:
        return
    values = operand.constant.array()
    if (abs(values - scales) <= _NEGLECTED).all():
        b = node.builder()
        x = Term(b, port).apply(ops.Barrier())
        opposite = (x if scales else -x).apply(node.op, -values)
        b.replace(node, (-opposite.apply(ops.Barrier())).port)


def _pads_otherwise(op: Op) -> bool:
    """2021.4 adds a Pad's zeros to the padding of the next layer, whatever that stands for."""
    if isinstance(op, ops.Convolution):
        return op.auto_pad != "explicit"
    return isinstance(op, ops.Windowed)
