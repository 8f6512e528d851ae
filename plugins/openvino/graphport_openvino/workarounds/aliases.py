"""Results that may be no more than another name for an input."""

import graphport_ops as ops
from graphport import Context, Graph, Node, OutPort, Parameter
from graphport_openvino.analysis.dataflow import insert_barrier, moved_inputs, reachable
from graphport_openvino.workarounds import defect, late_pass, sample
from graphport_ops.loops import loop
from graphport_ops.terms import Term


def _may_be_an_input(port: OutPort) -> bool:
    """Whether the runtime may find that the steps between an input and this port do nothing."""

    def step(port: OutPort) -> list[OutPort]:
        varying = {source for source in _data(port.node) if source.constant is None}
        origins = {source.node for source in varying}
        return list(varying)[:1] if len(origins) == 1 else []

    return any(isinstance(port.node.op, Parameter) for port in reachable([port], step))


def _data(node: Node) -> list[OutPort]:
    if isinstance(node.op, ops.Barrier):
        return []
    if isinstance(node.op, ops.Convert | ops.Reduce | ops.Interpolate | ops.Pool):
        return node.sources[:1]
    arithmetic = ops.Add | ops.Subtract | ops.Multiply | ops.Divide
    return (
        node.sources
        if isinstance(node.op, arithmetic) and node.out_port().dtype.is_integer
        else moved_inputs(node)
    )


def _swapped(x: Term, y: Term) -> list[Term]:
    ports = loop(x.b, 3, [x.port, y.port], [], lambda b, i, x, y: [y, x])
    return [Term(x.b, port) for port in ports]


def _replaced(x: Term) -> Term:
    return Term(x.b, loop(x.b, 2, [(-x).port], [x.port], lambda b, i, y, x: [x, y])[1])


@defect("overwrites a loop's carried value before another has taken it", _swapped, [1.0], [2.0])
@defect("fails on a loop that sets a carried value to an outer one", _replaced, [1.0])
@late_pass("ir-loop-results", nested=False)
def loop_results(graph: Graph, context: Context) -> None:
    """Copy a loop's next carried value if it may be one of the body's inputs."""
    for node in graph.walk(ops.Loop):
        op = node.op_as(ops.Loop)
        for result in op.body.outputs[1 : 1 + op.carried]:
            if _may_be_an_input(result.sources[0]):
                insert_barrier(result.in_port())


@defect(
    "returns stale memory for an output that is an input, once its size has shrunk",
    lambda x: x,
    sample(64),
    then=[sample(3)],
)
@late_pass("ir-passthrough", nested=False)
def passthrough(graph: Graph, context: Context) -> None:
    """Copy an output of varying size that may be one of the inputs."""
    for node in graph.outputs:
        port = node.sources[0]
        if port.type.size is None and _may_be_an_input(port):
            insert_barrier(node.in_port())
