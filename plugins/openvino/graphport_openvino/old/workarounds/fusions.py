"""Neighbours that a reader of IR 10 would join wrongly, and steps that it would drop."""

import graphport_ops as ops
from graphport import Context, Graph, Node, Op, Parameter
from graphport_openvino.analysis.dataflow import insert_barrier
from graphport_openvino.old.dialects import IR7, IR10_OPSET1, dialect_of
from graphport_openvino.old.ir10.opset1 import keeps_digits
from graphport_ops import build
from graphport_ops.terms import Term

_NEGLECTED = 1.1e-5
_ARITHMETIC = (ops.Add, ops.Subtract, ops.Multiply, ops.Divide)


def fusions(graph: Graph, context: Context) -> None:
    dialect = dialect_of(context)
    if dialect is IR7:
        return
    if dialect is IR10_OPSET1:
        for node in list(graph.nodes(*_ARITHMETIC)):
            _keep_constant(node)
        for node in graph.outputs:
            _keep_a_layer(node)
    for node in list(graph.nodes(ops.Concat)):
        _start_with_data(node)
    for node in graph.nodes(ops.Pad, ops.ReduceMean, ops.ReduceSum):
        for consumer in node.out_port().consumers:
            if _is_misfused(node.op, consumer.node.op):
                insert_barrier(consumer)


def _keep_constant(node: Node) -> None:
    """The readers of 2020 drop a term near 0, such as an epsilon, and a factor near 1.

    Of other single numbers they keep 15 decimals. So such a constant is made to look like data.
    """
    data, operand = sorted(node.in_ports, key=lambda port: port.source.constant is not None)
    if (tensor := operand.source.constant) is None or data.source.current_value is not None:
        return
    values = tensor.array()
    value, neutral = float(values.flat[0]), isinstance(node.op, ops.Multiply | ops.Divide)
    dropped = operand.index == 1 and abs(value - neutral) <= _NEGLECTED
    if (values == value).all() and (dropped or not keeps_digits(value)):
        size = abs(Term(node.builder(), data.source))
        operand.connect((size.at_most(values) if value < 0 else (-size).at_least(values)).port)


def _start_with_data(node: Node) -> None:
    """Where 2021.4 joins tensors in place, it leaves out a constant that comes first."""
    parts, y = node.sources, node.out_port()
    data = [port for port in parts if port.constant is None and port.current_value is None]
    if not data or parts[0] in data or y.type.size is None:
        return
    axis = node.op_as(ops.Concat).axis % y.rank
    if node.graph.resizable or set(y.dims[:axis]) <= {1}:
        b = node.builder()
        longer = b.add(node.op, build.slice_axis(b, data[0], axis, 0, 1), *parts)
        b.replace(node, build.slice_axis(b, longer, axis, 1, build.END))


def _keep_a_layer(output: Node) -> None:
    """Steps that cancel out would leave those readers an output with no layer."""
    last = port = output.sources[0]
    while isinstance(port.node.op, _ARITHMETIC) and port.node.sources[1].constant:
        port = port.node.sources[0]
    if isinstance(port.node.op, Parameter) and port is not last and port not in last.node.sources:
        insert_barrier(last.node.in_port())


def _is_misfused(first: Op, second: Op) -> bool:
    """By 2021.4, which looks too little at axes, at pads and at the place of an epsilon."""
    if isinstance(first, ops.ReduceMean):  # Into an MVN.
        return isinstance(second, ops.Subtract)
    if isinstance(first, ops.ReduceSum):  # Into a NormalizeL2.
        return isinstance(second, ops.Sqrt)
    if isinstance(second, ops.Convolution):
        return second.auto_pad != "explicit"
    return isinstance(second, ops.Windowed)
