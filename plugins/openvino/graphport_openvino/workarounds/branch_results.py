"""Results of an If whose size is only known at run time."""

import graphport_ops as ops
from graphport import Builder, Context, Graph, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_openvino.native import Layer, add_native
from graphport_openvino.workarounds.declaring import NEWEST, defect, varied
from graphport_ops import build
from graphport_ops.terms import Term
from graphport_ops.workarounds import works_around


def _growing_after_a_branch(x: Term) -> Term:
    bodies = Builder(Graph()), Builder(Graph())
    for b, op in zip(bodies, (ops.Negative(), ops.Tanh()), strict=True):
        b.result("y", b.add(op, b.parameter("x", x.port.dtype, x.port.dims)))
    branch = ops.If(then_body=bodies[0].graph, else_body=bodies[1].graph)
    x = x.apply(ops.CumSum(), 1)
    x = (x.apply(ops.ReduceMax(), [0, 1]) > 0).apply(branch, x)
    for _ in range(3):
        x = x.apply(ops.Softmax(axis=1)).apply(ops.Tile(), [2, 1])
    return x


@works_around(
    defect(
        "overwrites the result of an If as later tensors grow",
        _growing_after_a_branch,
        varied(3, 5),
        then=[varied(4, 5)],
        seen_in=[NEWEST],
    )
)
@graph_pass("ir-branch-results", phase="back", graph_condition=writes_ir, run_before=["decompose"])
def branch_results(graph: Graph, context: Context) -> None:
    """Copy each dynamic result of an If before the runtime can lose it.

    After an If, the CPU plugin enlarges the buffers of all following nodes at once, even one that
    still holds the result. It stops at a node whose size depends on values, as this Slice's does.
    """
    for node in graph.nodes(ops.If):
        for port in node.out_ports:
            axes = [axis for axis, size in enumerate(port.shape or ()) if not isinstance(size, int)]
            readers = [r for r in port.consumers if r.node.out_ports and not r.node.op.reads_shape]
            if axes and readers:
                b = node.builder()
                bounds = [0], build.shape(b, port, axes[:1]), [1], axes[:1]
                copy = add_native(b, Layer("Slice", 8), port.type, port, *bounds)
                for reader in readers:
                    reader.connect(copy)
