"""Matrix products and convolutions, and what the runtime fuses with them."""

import graphport_ops as ops
from graphport import Builder, Context, Decline, Graph, InPort, Match, Node, OutPort, dims, patterns
from graphport_openvino.analysis.dataflow import (
    applies_weights,
    insert_barrier,
    is_transposed,
    is_weight,
    reachable,
)
from graphport_openvino.lowerings import lowering
from graphport_openvino.workarounds import NEWEST, OLDEST, defect, late_pass, sample
from graphport_ops.terms import Term

_SHARED_ELEMENTS = 1024
"""Equal constants up to this size may have been merged, by us or by the runtime."""


@defect(
    "leaves the result of a product unwritten if the inner size is 0",
    lambda x: x.apply(ops.MatMul(), sample(6, 0)).apply(ops.MatMul(), sample(0, 6)) + x,
    sample(30, 6),
    then=[sample(29, 6)],
)
@lowering(
    "ir-empty-products",
    patterns.op(
        ops.MatMul, patterns.value("x"), patterns.value("y"), where=lambda y: y.dtype.is_float
    ),
)
def empty_products(b: Builder, match: Match) -> OutPort:
    """Write a product that has no terms as sums, which are 0."""
    op, x, y = match.root.op_as(ops.MatMul), Term(b, match["x"]), Term(b, match["y"])
    if 0 not in _inner_sizes(match.root) or b.graph.resizable:
        raise Decline("it has terms")
    rows = x.sum(-2 if op.transpose_a and x.port.rank > 1 else -1)
    columns = y.sum(-1 if op.transpose_b or y.port.rank == 1 else -2)
    if x.port.rank > 1 and y.port.rank > 1:
        rows, columns = rows.unsqueeze([-1]), columns.unsqueeze([-2])
    return (rows + columns).port


def _inner_sizes(product: Node) -> list[dims.Dim]:
    op, (x, y) = product.op_as(ops.MatMul), product.sources
    return [x.dims[-2:][0 if op.transpose_a else -1], y.dims[-2:][-1 if op.transpose_b else 0]]


@defect(
    "fails as it folds a scale into the product of a matrix and a vector",
    lambda x: x.apply(ops.MatMul(), sample(5)) * 3,
    sample(2, 3, 5),
    seen_in=[NEWEST],
)
@defect(
    "cannot load a product into which it has fused slopes or scales along another axis",
    lambda x: x.apply(ops.MatMul(), sample(4, 1)).apply(ops.PRelu(), sample(3, 1, 1)),
    sample(1, 3, 8, 4),
)
@defect(
    "does the same to a product that is subtracted from such a constant",
    lambda x: sample(2, 1, 1) - x.apply(ops.MatMul(), sample(4, 3)),
    sample(1, 2, 5, 4),
    then=[sample(1, 2, 6, 4)],
)
@defect(
    "takes a constant along another axis for a bias, if it has the right size",
    lambda x: x.apply(ops.MatMul(), sample(3, 3)) + sample(3, 1, 1),
    sample(2, 3, 3, 3),
    then=[sample(1, 3, 3, 3)],
)
@defect(
    "cannot load a product of one channel to which a number is added",
    lambda x: x.apply(ops.MatMul(), sample(6, 8)) + 0.3,
    sample(2, 1, 3, 6),
    seen_in=[OLDEST],
)
@defect(
    "cannot run a product with fused steps if the inner size turns out to be 0",
    lambda x, y: x.apply(ops.MatMul(), y) + 1,
    *(sample(2, 2, 3), sample(2, 3, 4)),
    then=(sample(2, 2, 0), sample(2, 0, 4)),
)
@late_pass("ir-product-fusions")
def product_fusions(graph: Graph, context: Context) -> None:
    """Keep the steps after a matrix product out of it, where the runtime cannot run them there."""
    for node in graph.nodes(ops.MatMul):
        y = node.out_port()
        if min(port.rank for port in node.sources) < 2:
            for consumer in y.consumers:
                insert_barrier(consumer)
            continue
        # A size that the result shares would leave it empty too.
        hollow = all(dims.may_equal(n, 0) and n not in y.dims for n in _inner_sizes(node))
        while y.consumer_count == 1 and isinstance(y.consumers[0].node.op, ops.Elementwise):
            (consumer,) = y.consumers
            if hollow or (1 in _inner_sizes(node) and y.rank > 3) or _is_misfused(consumer.node, y):
                insert_barrier(consumer)
                break
            y = consumer.node.out_port()


def _is_misfused(step: Node, y: OutPort) -> bool:
    if isinstance(step.op, ops.PRelu) and y.rank > 2:
        return step.sources[1].type.size != 1
    constants = [port for port in step.sources if is_weight(port)]
    if isinstance(step.op, ops.Add | ops.Subtract) and y.rank > 3 and dims.may_equal(y.dims[1], 1):
        if any(port.type.size == 1 for port in constants):
            return True
    by_rows = [port for port in constants if any(size != 1 for size in port.dims[:-1])]
    # Subtracting the product from a constant scales it by -1.
    negates = isinstance(step.op, ops.Subtract) and step.sources[1] is y
    if negates or isinstance(step.op, ops.Multiply | ops.Divide):
        return bool(by_rows)
    return any(port.dims[-1] == 1 for port in by_rows)


_PADDED = ops.Convolution(groups=2, pads_begin=(2,), pads_end=(0,))
_STRIDED = ops.Convolution(strides=(2, 2), pads_begin=(1, 1), pads_end=(1, 1))


@defect(
    "moves the stride of a padded 1 by 1 convolution into the layers before it",
    lambda x: x.apply(ops.Sigmoid()).apply(_STRIDED, sample(3, 2, 1, 1)),
    sample(1, 2, 6, 6),
)
@late_pass("ir-moved-strides")
def moved_strides(graph: Graph, context: Context) -> None:
    """Pad the input of a strided convolution over single pixels in a layer of its own."""
    for node in graph.nodes(ops.Convolution):
        op, kernel = node.op_as(ops.Convolution), ops.kernel_of(node.sources[1])
        if max(kernel) == 1 < max(op.strides, default=1) and any((*op.pads_begin, *op.pads_end)):
            windows = op.windows(kernel)
            pads = [0, 0, *(w.begin for w in windows)], [0, 0, *(w.end for w in windows)]
            node.in_port().insert(ops.Pad(), *pads)
            insert_barrier(node.in_port())
            node.op = op.replace(pads_begin=(), pads_end=())


@defect(
    "folds the scales of positions into a kernel of the same size, though it slides",
    lambda x: (x * sample(3)).apply(_PADDED, sample(2, 1, 3)),
    sample(1, 2, 3),
)
@late_pass("ir-position-scales")
def position_scales(graph: Graph, context: Context) -> None:
    """Keep factors that differ along other axes than the channels out of a convolution."""
    for node in graph.nodes(ops.Multiply, ops.Divide):
        y = node.out_port()
        layers = [consumer for consumer in y.consumers if _is_convolved(consumer)]
        factors = [port.dims for port in node.sources if layers and is_weight(port)]
        axes = {y.rank - len(d) + i for d in factors for i, size in enumerate(d) if size != 1}
        for consumer in layers if axes - {1} else ():
            insert_barrier(consumer)


def _is_convolved(consumer: InPort) -> bool:
    op = consumer.node.op
    is_layer = applies_weights(consumer.node) and not isinstance(op, ops.MatMul | ops.Einsum)
    return is_layer and consumer.index == 0


def _tied(x: Term) -> Term:
    weights = x.b.constant(sample(4, 4, 3, 3))
    return x.apply(ops.Convolution(), weights).apply(ops.ConvolutionTranspose(), weights)


@defect(
    "gives a transposed convolution the rearranged weights of a plain one that has the same",
    _tied,
    sample(1, 4, 6, 6),
)
@late_pass("ir-tied-weights", nested=False)
def tied_weights(graph: Graph, context: Context) -> None:
    """Give a transposed convolution weights of its own, which the runtime copies as it loads."""
    layers = [node for node in graph.walk() if applies_weights(node)]
    transposed = [node for node in layers if is_transposed(node)]
    others = {_stored(node) for node in layers if transposed and not is_transposed(node)}
    for node in transposed:
        if _stored(node) in others - {None}:
            insert_barrier(node.in_port(1))


def _stored(layer: Node) -> object:
    """Equal for layers whose weights may lie at one address."""
    *_, port = reachable(
        layer.sources[1:2] or layer.sources, lambda port: port.node.sources[:1] * _is_a_view(port)
    )
    tensor = port.constant
    return tensor.size if tensor is not None and tensor.size <= _SHARED_ELEMENTS else tensor


def _is_a_view(port: OutPort) -> bool:
    return isinstance(port.node.op, ops.Reshape | ops.Squeeze | ops.Unsqueeze | ops.Widen)
