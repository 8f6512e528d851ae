"""Loops that may not run at all."""

import graphport_ops as ops
from graphport import Builder, Context, Graph, Node, OutPort, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_ops import build


@graph_pass("ir-idle-loops", phase="back", graph_condition=writes_ir)
def idle_loops(graph: Graph, context: Context) -> None:
    """Have a loop's body read each carried value, if the loop may not run at all.

    OpenVINO drops an initial value that the body never reads, though it is then the result.
    """
    for node in graph.nodes(ops.Loop):
        if _always_runs(node):
            continue
        loop = node.op_as(ops.Loop)
        iteration, *values = (parameter.out_port() for parameter in loop.body.inputs)
        for index, value in enumerate(values[: loop.carried]):
            unread = all(reader.node.op.reads_shape for reader in value.consumers)
            if unread and node.out_port(index).consumer_count:
                result = loop.body.outputs[1 + index]
                b, following = result.builder(), result.in_port()
                never = b.add(ops.Less(), iteration, 0)
                following.connect(b.add(ops.Select(), never, _first(b, value), following.source))
                loop.body.infer()


def _always_runs(loop: Node) -> bool:
    trips, going = (source.value for source in loop.sources[:2])
    return trips is not None and going is not None and bool(trips.all() and going.all())


def _first(b: Builder, x: OutPort) -> OutPort:
    """A scalar that depends on the values of `x`, even if that is empty."""
    head = build.slice_axis(b, build.as_vector(b, x), 0, 0, 1)
    return b.add(ops.Gather(), b.add(ops.Concat(axis=0), head, b.constant([0], x.dtype)), 0)
