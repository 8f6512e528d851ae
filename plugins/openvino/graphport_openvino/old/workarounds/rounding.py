"""Arithmetic whose last digit decides a jump. The readers of IR 10 rewrite it; IR 7's does not."""

import graphport_ops as ops
from graphport import Context, DType, Graph, Node
from graphport_openvino.analysis.dataflow import insert_barrier
from graphport_openvino.analysis.discontinuities import before_discontinuities
from graphport_openvino.old.dialects import IR7, dialect_of
from graphport_openvino.workarounds import float_forms
from graphport_ops.terms import Term

_ARITHMETIC = ops.Add | ops.Subtract | ops.Multiply | ops.Divide


def rounding(graph: Graph, context: Context) -> None:
    if dialect_of(context) is IR7:
        return
    ports = [
        p for p in before_discontinuities(graph) if p.dtype is DType.f32 and p.current_value is None
    ]
    steps = {port.node: None for port in ports if isinstance(port.node.op, _ARITHMETIC)}
    for node in steps:
        for port in node.in_ports:
            if port.source.node in steps and _may_merge(port.source.node, node):
                insert_barrier(port)
    for node in steps:
        if isinstance(node.op, ops.Divide) and not float_forms.is_power_of_two(node.sources[1]):
            b = node.builder()
            b.replace(node, _quotient(*(Term(b, port) for port in node.sources)).port)


def _may_merge(first: Node, second: Node) -> bool:
    """Two steps with constants become one, or one instruction that rounds only once."""
    return all(any(port.constant for port in node.sources) for node in (first, second))


def _quotient(x: Term, y: Term) -> Term:
    """The runtime multiplies by the reciprocal. Near infinity, the correction is NaN."""
    rough = (x / y).apply(ops.Barrier())
    correction = float_forms.rest(x, rough, y) / y
    positive = ops.Clamp(min=0, max=DType.f32.largest)  # It makes 0 of NaN.
    return rough + (correction.apply(positive) - (-correction).apply(positive))
