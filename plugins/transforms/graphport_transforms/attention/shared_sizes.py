"""Reading each size once. Exporters read the batch and the tokens anew in every layer."""

import graphport_ops as ops
from graphport import Context, Dim, DType, Graph, Node, OutPort, Symbol, graph_pass
from graphport_ops import build
from graphport_transforms.helpers import FUSIONS


@graph_pass(
    "share-sizes",
    group=FUSIONS,
    run_after=["share-heads"],
    graph_condition=lambda graph, context: not graph.resizable and any(graph.walk(ops.Attention)),
)
def share_sizes(graph: Graph, context: Context) -> None:
    """In a model with attention, take each open size from where it first appears."""
    numbers: dict[Dim, OutPort] = {}
    tensors: dict[Dim, tuple[OutPort, int]] = {}
    for node in graph.nodes():
        for port in node.out_ports:
            for axis, size in enumerate(port.shape or ()):
                tensors.setdefault(size, (port, axis))
            if (number := _open_size(port)) is None or not port.consumer_count:
                continue
            earlier, measured = numbers.get(number), _measured(node)
            first, axis = tensors.get(number, (measured, 0))
            if measured and first and (earlier or first is not measured):
                b = node.builder()
                numbers[number] = earlier or build.size(b, first, axis)
                port.redirect(build.unsqueeze(b, numbers[number], range(port.rank)))
            elif port.rank == 0:
                numbers.setdefault(number, port)


def _measured(node: Node) -> OutPort | None:
    """The tensor of which the node picks a size."""
    picks = isinstance(node.op, ops.Gather | ops.Slice)
    shape = node.sources[0].node if picks else None
    return shape.sources[0] if shape and isinstance(shape.op, ops.ShapeOf) else None


def _open_size(port: OutPort) -> Symbol | None:
    if port.dtype is not DType.i64 or port.type.size != 1 or port.elements is None:
        return None
    size = port.elements.item()
    return size if isinstance(size, Symbol) else None
