"""Bringing a graph into the forms that an old target takes."""

from functools import partial

import graphport_ops as ops
from graphport import Array, Builder, Constant, Context, Error, Graph, Node, Op, Ports, Tensor
from graphport_openvino.old.dialects import IR7, Dialect, dialect_of
from graphport_openvino.old.ir7.priors import image_priors
from graphport_openvino.old.operators import GatherFromStart
from graphport_openvino.old.queries import sizes, weights
from graphport_openvino.old.rewrites import REWRITES
from graphport_ops import DetectionOutput, PriorBoxClustered

_MAX_FOLDED_ELEMENTS = 1 << 28
_KEPT_WHOLE = (DetectionOutput, PriorBoxClustered, ops.Interpolate, GatherFromStart)
"""No old target takes their decompositions, which would only hide the reason for a refusal."""


def lower(graph: Graph, context: Context) -> None:
    """One step for each node that is not accepted. The pass is repeated until none is left.

    This stands in for the shared decomposition, because what is accepted depends on an option,
    and because a rewrite comes before an operator's own decomposition.
    """
    dialect = dialect_of(context)
    for node in graph.outputs:
        if node.sources[0].shape == ():  # These runtimes have no scalar outputs.
            node.in_port().insert(ops.Reshape(), [1])
    for node in graph.nodes():
        if node.is_used:
            try:
                b = node.builder()
                if (ports := _step(b, node, dialect)) is not None:
                    b.replace(node, ports)
            except Error as error:
                raise error.at(node=node.label) from error.__cause__


def _step(b: Builder, node: Node, dialect: Dialect) -> Ports | None:
    op, sources = node.op, node.sources
    if (tensors := folded(node)) is not None:
        return [b.constant(tensor) for tensor in tensors]
    if not dialect.objection(node):
        return None
    static = all(port.type.size is not None for port in (*sources, *node.out_ports))
    if static and dialect is IR7 and (priors := image_priors(b, node)):
        return priors
    if (rewrite := REWRITES.get(type(op))) and (static or op.bodies):
        if (ports := rewrite(b, op, *sources)) is not None:
            return ports
    return None if isinstance(op, _KEPT_WHOLE) else op.decompose(b, *sources)


def folded(node: Node) -> list[Tensor] | None:
    """The outputs of a node on constants. Old runtimes are not relied on to compute those."""
    op, sources = node.op, node.sources
    if not (op.foldable or isinstance(op, ops.Widen)):
        return None
    if not all(isinstance(source.node.op, Constant) for source in sources):
        return None
    counts = [port.type.size for port in node.out_ports]
    if any(count is None or count > _MAX_FOLDED_ELEMENTS for count in counts):
        return None
    inputs = list(map(weights, sources))
    return [
        Tensor.computed(port.dtype, sizes(port), partial(_output, op, port.index), *inputs)
        for port in node.out_ports
    ]


def _output(op: Op, index: int, *arrays: Array) -> Array:
    result = op.evaluate(*arrays)
    return result[index] if isinstance(result, tuple) else result
