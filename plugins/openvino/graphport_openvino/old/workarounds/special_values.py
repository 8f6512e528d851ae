"""NaN, infinity and very small results."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, Node, OutPort
from graphport_openvino.analysis.dataflow import moved_inputs, reachable, reroute
from graphport_openvino.analysis.non_finite import NonFinite
from graphport_openvino.old.acceptance import objection
from graphport_openvino.old.dialects import IR10, dialect_of
from graphport_openvino.workarounds.infinities import infinities
from graphport_ops.terms import Term

_LOSE_NANS = (
    *(ops.Exp, ops.Relu, ops.Clamp, ops.Sign, ops.Maximum, ops.Minimum),
    *(ops.ReduceMax, ops.ReduceMin, ops.Softmax),
)
_FAULTY_IN_2020 = (ops.Tanh, ops.Elu, ops.Sqrt, ops.Sigmoid)
_KEEP_SMALL = (ops.Add, ops.Multiply, ops.Maximum, ops.Minimum, ops.Clamp, ops.Reduce)


def edges(graph: Graph, context: Context) -> None:
    _spell_out_softmax(graph)
    dialect = dialect_of(context)
    special, of_2020 = NonFinite(graph), dialect is not IR10
    tested = special.tested_for()

    def is_open(port: OutPort) -> bool:
        if port.dtype is not DType.f32:
            return False
        if port.constant is not None:
            return bool(np.isnan(port.constant.array()).any())
        return port.current_value is None and (port in tested or special.may_be_in(port))

    kinds = (*_LOSE_NANS, *_FAULTY_IN_2020) if of_2020 else _LOSE_NANS
    written = [node for node in graph.nodes(*kinds) if not objection(node, context)]
    exposed = {node: list(filter(is_open, node.sources)) for node in written}
    for node, operands in exposed.items():
        port, consumers = node.out_port(), node.out_port().consumers
        if isinstance(node.op, ops.Sigmoid):
            if operands or not all(_multiplies_data(consumer.node) for consumer in consumers):
                reroute(port, consumers, _sigmoid(Term(node.builder(), node.sources[0])).port)
        elif operands:
            reroute(port, consumers, _with_nans(node, of_2020).port)
    graph.prune()
    infinities.run(graph, context)


def _spell_out_softmax(graph: Graph) -> None:
    """The layer may give nothing below 2e-7, which matters in a logarithm, a root or a divisor."""

    def operands(port: OutPort) -> list[OutPort]:
        node = port.node
        return node.sources if isinstance(node.op, _KEEP_SMALL) else moved_inputs(node)

    steep = [node.sources[0] for node in graph.nodes(ops.Log, ops.Sqrt, ops.Power)]
    steep += [node.sources[1] for node in graph.nodes(ops.Divide)]
    for node in [port.node for port in reachable(steep, operands)]:
        if isinstance(node.op, ops.Softmax):
            b, axis = node.builder(), node.op.axis
            x = Term(b, node.sources[0])
            powers = (x - x.apply(ops.ReduceMax(keep_dims=True), [axis])).apply(ops.Exp())
            b.replace(node, (powers / powers.sum(axis, keep_dims=True)).port)


def _multiplies_data(node: Node) -> bool:
    """As a gate does, for which 2e-7 is as good as 0, and speed matters."""
    return isinstance(node.op, ops.Multiply) and not any(port.constant for port in node.sources)


def _sigmoid(x: Term) -> Term:
    """The layer of 2020.1 gives nothing below 2e-7."""
    return ((-x).apply(ops.Exp()) + 1).apply(ops.Power(), -1)


def _with_nans(node: Node, of_2020: bool) -> Term:
    b, op = node.builder(), node.op
    x, y = Term(b, node.sources[0]), Term(b, node.out_port())
    if isinstance(op, ops.Softmax):  # One element of a spoilt row is NaN, and the others are 0.
        return y + y.sum(op.axis, keep_dims=True) * 0
    if isinstance(op, ops.Sqrt):  # It is a Power, which takes the root of -inf to be inf.
        return y + x.at_most(0) * 0
    if isinstance(op, ops.Reduce):
        return y + _nan_or_0(x).apply(ops.ReduceSum(**op.attributes), node.sources[1])
    if isinstance(op, ops.Relu) and of_2020:  # The layer multiplies -inf by a slope of 0.
        y = x.at_least(0)
    for port in node.sources:
        if port.constant is None or np.isnan(port.constant.array()).any():
            y += _nan_or_0(Term(b, port))
    return y


def _nan_or_0(x: Term) -> Term:
    """The runtimes of 2020 have no Select. Atan keeps a NaN, and makes an infinity finite."""
    return x.apply(ops.Atan()) * 0
