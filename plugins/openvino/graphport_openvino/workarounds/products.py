"""Matrix products and convolutions, and what the runtime fuses with them."""

import graphport_ops as ops
from graphport import (
    Builder,
    Context,
    Decline,
    Graph,
    InPort,
    Match,
    Node,
    OutPort,
    dims,
    patterns,
)
from graphport_openvino.lowerings.declaring import lowering
from graphport_openvino.workarounds.dataflow import (
    applies_weights,
    bar,
    is_transposed,
    is_weight,
    reached,
)
from graphport_openvino.workarounds.declaring import NEWEST, defect, late, varied
from graphport_ops.terms import Term
from graphport_ops.workarounds import works_around

_SHARED_ELEMENTS = 1024
"""Equal constants up to this size may have been merged, by us or by the runtime."""


@works_around(
    defect(
        "leaves the result of a product unwritten if the inner size is 0",
        lambda x: x.apply(ops.MatMul(), varied(6, 0)).apply(ops.MatMul(), varied(0, 6)) + x,
        varied(30, 6),
        then=[varied(29, 6)],
    ),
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


@works_around(
    defect(
        "fails as it folds a scale into the product of a matrix and a vector",
        lambda x: x.apply(ops.MatMul(), varied(5)) * 3,
        varied(2, 3, 5),
        seen_in=[NEWEST],
    ),
    defect(
        "cannot load a product into which it has fused slopes or scales along another axis",
        lambda x: x.apply(ops.MatMul(), varied(4, 1)).apply(ops.PRelu(), varied(3, 1, 1)),
        varied(1, 3, 8, 4),
    ),
    defect(
        "does the same to a product that is subtracted from such a constant",
        lambda x: varied(2, 1, 1) - x.apply(ops.MatMul(), varied(4, 3)),
        varied(1, 2, 5, 4),
        then=[varied(1, 2, 6, 4)],
    ),
    defect(
        "takes a constant along another axis for a bias, if it has the right size",
        lambda x: x.apply(ops.MatMul(), varied(3, 3)) + varied(3, 1, 1),
        varied(2, 3, 3, 3),
        then=[varied(1, 3, 3, 3)],
    ),
    defect(
        "cannot run a product with fused steps if the inner size turns out to be 0",
        lambda x, y: x.apply(ops.MatMul(), y) + 1,
        *(varied(2, 2, 3), varied(2, 3, 4)),
        then=(varied(2, 2, 0), varied(2, 0, 4)),
    ),
)
@late("ir-product-fusions")
def product_fusions(graph: Graph, context: Context) -> None:
    """Keep the steps after a matrix product out of it, where the runtime cannot run them there."""
    for node in graph.nodes(ops.MatMul):
        y = node.out_port()
        if min(port.rank for port in node.sources) < 2:
            for reader in y.consumers:
                bar(reader)
            continue
        # A size that the result shares would leave it empty too.
        hollow = all(dims.may_equal(n, 0) and n not in y.dims for n in _inner_sizes(node))
        while y.consumer_count == 1 and isinstance(y.consumers[0].node.op, ops.Elementwise):
            (reader,) = y.consumers
            if hollow or (1 in _inner_sizes(node) and y.rank > 3) or _is_misfused(reader.node, y):
                bar(reader)
                break
            y = reader.node.out_port()


def _is_misfused(step: Node, y: OutPort) -> bool:
    if isinstance(step.op, ops.PRelu) and y.rank > 2:
        return step.sources[1].type.size != 1
    constants = [port for port in step.sources if is_weight(port)]
    by_rows = [port for port in constants if any(size != 1 for size in port.dims[:-1])]
    # Subtracting the product from a constant scales it by -1.
    negates = isinstance(step.op, ops.Subtract) and step.sources[1] is y
    if negates or isinstance(step.op, ops.Multiply | ops.Divide):
        return bool(by_rows)
    return any(port.dims[-1] == 1 for port in by_rows)


_PADDED = ops.Convolution(groups=2, pads_begin=(2,), pads_end=(0,))
_STRIDED = ops.Convolution(strides=(2, 2), pads_begin=(1, 1), pads_end=(1, 1))


@works_around(
    defect(
        "moves the stride of a padded 1 by 1 convolution into the layers before it",
        lambda x: x.apply(ops.Sigmoid()).apply(_STRIDED, varied(3, 2, 1, 1)),
        varied(1, 2, 6, 6),
    )
)
@late("ir-moved-strides")
def moved_strides(graph: Graph, context: Context) -> None:
    """Pad the input of a strided convolution over single pixels in a layer of its own."""
    for node in graph.nodes(ops.Convolution):
        op, kernel = node.op_as(ops.Convolution), ops.kernel_of(node.sources[1])
        if max(kernel) == 1 < max(op.strides, default=1) and any((*op.pads_begin, *op.pads_end)):
            windows = op.windows(kernel)
            pads = [0, 0, *(w.begin for w in windows)], [0, 0, *(w.end for w in windows)]
            node.in_port().insert(ops.Pad(), *pads)
            bar(node.in_port())
            node.op = op.replace(pads_begin=(), pads_end=())


@works_around(
    defect(
        "folds the scales of positions into a kernel of the same size, though it slides",
        lambda x: (x * varied(3)).apply(_PADDED, varied(2, 1, 3)),
        varied(1, 2, 3),
    )
)
@late("ir-position-scales")
def position_scales(graph: Graph, context: Context) -> None:
    """Keep factors that differ along other axes than the channels out of a convolution."""
    for node in graph.nodes(ops.Multiply, ops.Divide):
        y = node.out_port()
        layers = [reader for reader in y.consumers if _is_convolved(reader)]
        factors = [port.dims for port in node.sources if layers and is_weight(port)]
        axes = {y.rank - len(d) + i for d in factors for i, size in enumerate(d) if size != 1}
        for reader in layers if axes - {1} else ():
            bar(reader)


def _is_convolved(reader: InPort) -> bool:
    op = reader.node.op
    is_layer = applies_weights(reader.node) and not isinstance(op, ops.MatMul | ops.Einsum)
    return is_layer and reader.index == 0


def _tied(x: Term) -> Term:
    weights = x.b.constant(varied(4, 4, 3, 3))
    return x.apply(ops.Convolution(), weights).apply(ops.ConvolutionTranspose(), weights)


@works_around(
    defect(
        "gives a transposed convolution the rearranged weights of a plain one that has the same",
        _tied,
        varied(1, 4, 6, 6),
    )
)
@late("ir-tied-weights", nested=False)
def tied_weights(graph: Graph, context: Context) -> None:
    """Give a transposed convolution weights of its own, which the runtime copies as it loads."""
    layers = [node for node in graph.walk() if applies_weights(node)]
    transposed = [node for node in layers if is_transposed(node)]
    others = {_stored(node) for node in layers if transposed and not is_transposed(node)}
    for node in transposed:
        if _stored(node) in others - {None}:
            bar(node.in_port(1))


def _stored(layer: Node) -> object:
    """Equal for layers whose weights may lie at one address."""
    *_, port = reached(
        layer.sources[1:2] or layer.sources, lambda port: port.node.sources[:1] * _is_a_view(port)
    )
    tensor = port.constant
    return tensor.size if tensor is not None and tensor.size <= _SHARED_ELEMENTS else tensor


def _is_a_view(port: OutPort) -> bool:
    return isinstance(port.node.op, ops.Reshape | ops.Squeeze | ops.Unsqueeze | ops.Widen)
