"""Reordered channels, which the runtime tries to move into the weights of a later convolution."""

import graphport_ops as ops
from graphport import Context, Graph, Node
from graphport_openvino.workarounds.declaring import defect, late, varied
from graphport_ops.workarounds import works_around

_MAX_PATHS = 1000
_FOLLOWED = ops.Elementwise | ops.Convert | ops.Barrier | ops.Transpose | ops.Pad


@works_around(
    defect(
        "never finishes loading if reordered channels take many paths through arithmetic",
        lambda x: x.apply(ops.Gather(axis=1), [2, 1, 0]) % 0.3,
        varied(1, 3, 2, 2),
    )
)
@late("ir-channel-orders")
def channel_orders(graph: Graph, context: Context) -> None:
    """Count the axis of such a reordering from the end, so that the runtime passes it over."""
    gathers = [node for node in graph.nodes(ops.Gather) if _may_reorder(node)]
    paths: dict[Node, int] = {}
    for node in reversed(list(graph.nodes())) if gathers else ():
        readers = [reader.node for port in node.out_ports for reader in port.consumers]
        onward = sum(paths[reader] for reader in readers if isinstance(reader.op, _FOLLOWED))
        paths[node] = min(max(onward, 1), _MAX_PATHS)
    for node in gathers:
        op = node.op_as(ops.Gather)
        if paths[node] == _MAX_PATHS and op.axis >= 0:
            node.op = op.replace(axis=op.axis - node.sources[0].rank)


def _may_reorder(gather: Node) -> bool:
    x, indices = gather.sources
    return indices.shape is not None and indices.rank == 1 and x.shape == gather.out_port().shape
