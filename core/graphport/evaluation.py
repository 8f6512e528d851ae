"""Running a graph with its operators' NumPy evaluations."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphport.builder import Builder
from graphport.errors import UnsupportedError
from graphport.graph import Graph
from graphport.inference import as_tuple
from graphport.node import Node
from graphport.op import Constant, Op, Parameter, Result
from graphport.ports import OutPort
from graphport.types import Array


def evaluate(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    """The graph's outputs for an array per input, in order. Slow: for tests and small graphs."""
    values: dict[OutPort, Array] = {
        node.out_port(): np.asarray(array) for node, array in zip(graph.inputs, inputs, strict=True)
    }
    for node in graph.nodes():
        if isinstance(node.op, Constant):
            values[node.out_port()] = node.op.tensor.array()
        elif not isinstance(node.op, Parameter | Result):
            arrays = evaluate_node(node, [values[source] for source in node.sources])
            values.update(zip(node.out_ports, arrays, strict=True))
    return [values[node.in_port().source] for node in graph.outputs]


def evaluate_node(node: Node, arrays: Sequence[Array]) -> list[Array]:
    with np.errstate(all="ignore"):
        results = zip(node.out_ports, _results(node, arrays), strict=True)
        return [np.asarray(array).astype(port.dtype.numpy, copy=False) for port, array in results]


def _results(node: Node, arrays: Sequence[Array]) -> Sequence[Array]:
    if type(node.op).evaluate is not Op.evaluate:
        return as_tuple(node.op.evaluate(*arrays))
    # An operator without an evaluation of its own has that of its decomposition.
    b = Builder(Graph())
    ports = node.op.decompose(b, *(b.constant(array) for array in arrays))
    if ports is None:
        raise UnsupportedError("the operator has no NumPy evaluation").at(node=node.label)
    for port in b.finish(ports):
        b.result("", port)
    return evaluate(b.graph, [])
