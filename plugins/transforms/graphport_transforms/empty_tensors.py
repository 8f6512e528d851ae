"""Tensors without elements, on which runtimes are prone to fail."""

import numpy as np

from graphport import LOWERING, Constant, Context, Graph, graph_pass


@graph_pass(
    "empty-tensors",
    phase="back",
    group=LOWERING,
    graph_condition=lambda graph, context: not graph.resizable,
    run_before=["decompose"],
)
def empty_tensors(graph: Graph, context: Context) -> None:
    """Replace a tensor whose fixed shape has no elements by a constant."""
    for node in graph.nodes():
        for port in () if isinstance(node.op, Constant) else node.out_ports:
            if port.type.size == 0 and port.consumer_count:
                shape = [size for size in port.dims if isinstance(size, int)]
                empty = node.builder().constant(np.empty(shape, port.dtype.numpy))
                for consumer in port.consumers:
                    consumer.connect(empty)
                graph.discard(node)
