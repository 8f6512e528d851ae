"""Running a graph with its operators' NumPy evaluations."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphport._errors import UnsupportedError
from graphport._graph.builder import Builder
from graphport._graph.graph import Graph
from graphport._graph.inference import as_tuple
from graphport._graph.node import Node
from graphport._graph.op import Constant, Op, Parameter, Result
from graphport._graph.ports import OutPort
from graphport._graph.types import Array


def evaluate(
    graph: Graph, inputs: Sequence[Array], state: dict[str, Array] | None = None
) -> list[Array]:
    """The graph's outputs for an array per input, in order. Slow: for tests and small graphs.

    `state` holds the variables by name, and is updated. One that it lacks has its initial value.
    """
    written: dict[str, Array] = {}
    values: dict[OutPort, Array] = {
        node.out_port(): np.asarray(array) for node, array in zip(graph.inputs, inputs, strict=True)
    }
    for node in graph.nodes():
        if isinstance(node.op, Constant):
            values[node.out_port()] = node.op.tensor.array()
        elif not isinstance(node.op, Parameter | Result):
            given = [values[source] for source in node.sources]
            arrays = evaluate_node(node, given, state or {}, written)
            values.update(zip(node.out_ports, arrays, strict=True))
    if state is not None:
        state |= written
    return [values[node.in_port().source] for node in graph.outputs]


def evaluate_node(
    node: Node, arrays: Sequence[Array], state: Mapping[str, Array], written: dict[str, Array]
) -> list[Array]:
    with np.errstate(all="ignore"):
        results = zip(node.out_ports, _results(node, arrays, state, written), strict=True)
        return [np.asarray(array).astype(port.dtype.numpy, copy=False) for port, array in results]


def _results(
    node: Node, arrays: Sequence[Array], state: Mapping[str, Array], written: dict[str, Array]
) -> Sequence[Array]:
    if any(body.variables for body in node.op.bodies.values()):
        raise UnsupportedError("variables in a nested graph have no evaluation").at(node=node.label)
    effects = node.op.effects()
    if type(node.op).evaluate is not Op.evaluate:
        read = [state[v.name] if v.name in state else v.initial.array() for v in effects.reads]
        results, count = as_tuple(node.op.evaluate(*arrays, *read)), len(node.out_ports)
        written |= zip((v.name for v in effects.writes), results[count:], strict=True)
        return results[:count]
    # An operator without an evaluation of its own has that of its decomposition.
    b = Builder(Graph())
    ports = node.op.decompose(b, *(b.constant(array) for array in arrays))
    if ports is None:
        raise UnsupportedError("the operator has no NumPy evaluation").at(node=node.label)
    for port in b.finish(ports):
        b.result("", port)
    after = dict(state)
    outputs = evaluate(b.graph, [], after)
    written |= {variable.name: after[variable.name] for variable in effects.writes}
    return outputs
