"""Tensors without elements, on which runtimes are prone to fail."""

import numpy as np

from graphport import LOWERING, Constant, Context, Graph, graph_pass
from graphport_transforms.helpers import static_shape
from graphport_transforms.shape_folding import fixed_shapes


@graph_pass(
    "empty-tensors",
    phase="back",
    group=LOWERING,
    graph_condition=fixed_shapes,
    run_before=["decompose"],
)
def empty_tensors(graph: Graph, context: Context) -> None:
    """Replace a tensor whose fixed shape has no elements by a constant."""
    for node in graph.nodes():
        for port in () if isinstance(node.op, Constant) else node.out_ports:
            if port.type.size == 0 and port.consumer_count:
                empty = node.builder().constant(np.empty(static_shape(port), port.dtype.numpy))
                for consumer in port.consumers:
                    consumer.connect(empty)
                graph.discard(node)
