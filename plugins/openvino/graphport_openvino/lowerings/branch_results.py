"""Results of an If whose size is only known at run time."""

import graphport_ops as ops
from graphport import Context, Graph, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_openvino.native import Layer, add_native
from graphport_ops import build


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
