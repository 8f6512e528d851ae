"""Softplus, whose small results serve as scales and variances."""

import graphport_ops as ops
from graphport import Context, Graph
from graphport_openvino.analysis.dataflow import reroute
from graphport_openvino.workarounds import defect, late_pass
from graphport_ops.terms import Term


@defect(
    "has an error of 2e-6 in Softplus, so that small results are noise, or negative",
    lambda x: x.apply(ops.Softplus()),
    [-12.0, -20.0],
)
@late_pass("ir-softplus")
def softplus(graph: Graph, context: Context) -> None:
    """Take the Softplus of numbers below -3 from its series."""
    for node in graph.nodes(ops.Softplus):
        port, consumers = node.out_port(), node.out_port().consumers
        if all(isinstance(consumer.node.op, ops.Tanh) for consumer in consumers):
            continue  # Part of a Mish, which the runtime has to recognize.
        b = node.builder()
        x = Term(b, node.sources[0])
        small = x.apply(ops.Exp())
        series = small * ((small * (1 / 3) - 0.5) * small + 1)
        reroute(port, consumers, (x < -3).select(series, port).port)
