"""Bringing a graph into the forms that an old target takes."""

from functools import partial

import graphport_ops as ops
from graphport import Array, Builder, Constant, Context, Error, Graph, Node, Op, Ports, Tensor
from graphport_openvino.old.acceptance import objection
from graphport_openvino.old.dialects import IR7, dialect_of
from graphport_openvino.old.ir7.priors import image_priors
from graphport_openvino.old.queries import sizes, weights
from graphport_openvino.old.rewrites import REWRITES

_MAX_FOLDED_ELEMENTS = 1 << 28
_MAX_ROUNDS = 20


def lower(graph: Graph, context: Context) -> None:
    """Rewrites go as far as they can, because they come before any decomposition."""
    for node in graph.outputs:
        if node.sources[0].shape == ():  # These runtimes have no scalar outputs.
            node.in_port().insert(ops.Reshape(), [1])
    for again in range(_MAX_ROUNDS):
        edits = graph.edits
        for node in graph.nodes():
            # A new Interpolate waits for the pass that makes IR 7's own layers of it.
            if node.is_used and not (again and isinstance(node.op, ops.Interpolate)):
                try:
                    b = node.builder()
                    if (ports := _step(b, node, context)) is not None:
                        b.replace(node, ports)
                except Error as error:
                    raise error.at(node=node.label) from error.__cause__
        graph.infer()
        if graph.edits == edits:
            return


def lower_again(graph: Graph, context: Context) -> None:
    lower(graph, context)
    context.plugins.passes["decompose"].run(graph, context)


def widen_weights(graph: Graph, context: Context) -> None:
    """The networks store them in 16 bits again."""
    for node in graph.nodes(ops.Widen):
        if tensors := folded(node):
            b = node.builder()
            b.replace(node, b.constant(tensors[0]))


def _step(b: Builder, node: Node, context: Context) -> Ports | None:
    op, sources = node.op, node.sources
    if (tensors := folded(node)) is not None:
        return [b.constant(tensor) for tensor in tensors]
    if not sources or not objection(node, context):
        return None
    static = all(port.type.size is not None for port in (*sources, *node.out_ports))
    if static and dialect_of(context) is IR7 and (priors := image_priors(b, node)):
        return priors
    rewrite = REWRITES.get(type(op))
    return rewrite(b, op, *sources) if rewrite and (static or op.bodies) else None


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
