"""Which matrices are the weights of products or embeddings, and how those read them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import graphport_ops as ops
from graphport import Constant, Decline, DType, Graph, InPort, Node, OutPort, Tensor
from graphport_transforms.compact_weights import MIN_ELEMENTS
from graphport_transforms.helpers import PRODUCTS, RESHAPES
from graphport_transforms.recurrence.cells import find_cell
from graphport_transforms.recurrence.stepping import Stepping

_MIN_SIZE = 16
"""Of either axis. Below it the scales outweigh the gain, and the runtimes have no kernels."""
_MOVES = (*RESHAPES, ops.Transpose, ops.Slice, ops.Concat, ops.Tile, ops.Broadcast, ops.Convert)


@dataclass
class Uses:
    """How a matrix is read, in all the graphs that hold it."""

    name: str
    axes: set[int] = field(default_factory=set)
    """Those that a product sums over, or along which the entries of a table lie."""
    is_table: bool = False
    is_last: bool = False
    """Whether it ends a chain of products with weights, as a language model's head does."""
    other: str = ""
    """A node that reads it in any other way."""


def weights_of(node: Node) -> OutPort:
    """A constant's values, after the Convert that widens them if nothing else reads them."""
    port = node.out_port()
    if port.consumer_count == 1 and isinstance(op := port.consumers[0].node.op, ops.Convert):
        if op.to is DType.f32:
            return port.consumers[0].node.out_port()
    return port


def find_uses(graph: Graph) -> dict[Tensor, Uses]:
    """The large float matrices that some product or lookup reads."""
    found: dict[Tensor, Uses] = {}
    owners = [node for node in graph.walk() if node.op.bodies and not _is_recurrent(node)]
    for each in (graph, *(body for node in owners for body in node.op.bodies.values())):
        products: dict[Node, Uses] = {}
        for node in each.nodes(Constant):
            if _is_large_matrix(tensor := node.op_as(Constant).tensor):
                port = weights_of(node)
                uses = found.setdefault(tensor, Uses(next(iter(port.names), node.name)))
                products |= dict.fromkeys(_record(port, uses), uses)
        for node in _last(each, products):
            products[node].is_last = True
    return {tensor: uses for tensor, uses in found.items() if uses.axes}


def _is_recurrent(node: Node) -> bool:
    """Such a loop gains more as one recurrent layer, which takes float weights."""
    try:
        return isinstance(node.op, ops.Loop) and bool(find_cell(Stepping(node)))
    except Decline:
        return False


def _is_large_matrix(tensor: Tensor) -> bool:
    if tensor.dtype not in (DType.f32, DType.f16, DType.bf16) or len(tensor.shape) != 2:
        return False
    return tensor.size >= MIN_ELEMENTS and min(tensor.shape) >= _MIN_SIZE


def _record(weights: OutPort, uses: Uses) -> Iterator[Node]:
    """Add what reads the port to its uses, and give the products among them."""
    pending = [(consumer, False) for consumer in weights.consumers]
    while pending:
        consumer, turned = pending.pop()
        node, op = consumer.node, consumer.node.op
        if isinstance(op, ops.Transpose):
            pending += [(c, turned ^ (op.order[0] == 1)) for c in node.out_port().consumers]
        elif isinstance(op, PRODUCTS) and consumer.index == 1:
            uses.axes.add(int(op.transpose_b ^ turned))
            yield node
        elif isinstance(op, ops.Gather) and not _gives_factors(node):
            uses.axes.add(int((op.axis % 2 == 0) ^ turned))
            uses.is_table = True
        else:
            uses.other = node.label


def _gives_factors(lookup: Node) -> bool:
    """Whether its rows scale other activations, as the sines of a rotary embedding do."""
    pending: list[InPort] = list(lookup.out_port().consumers)
    seen: set[Node] = set()
    while pending:
        node = (consumer := pending.pop()).node
        if isinstance(node.op, ops.RotaryEmbedding) and consumer.index:
            return True
        if isinstance(node.op, ops.Multiply) and all(p.constant is None for p in node.sources):
            # A mask of padding, or a norm, has one value for a whole row.
            if all(port.shape and port.dims[-1] != 1 for port in node.sources):
                return True
        if isinstance(node.op, _MOVES) and node not in seen:
            seen.add(node)
            pending += node.out_port().consumers
    return False


def _last(graph: Graph, products: dict[Node, Uses]) -> set[Node]:
    """The products that follow another, and that none follows."""
    nodes = list(graph.nodes()) if products else []
    after: set[Node] = set()
    before: set[Node] = set()
    for node in nodes:
        if any(port.node in products or port.node in after for port in node.sources):
            after.add(node)
    for node in reversed(nodes):
        if node in products or node in before:
            before.update(port.node for port in node.sources)
    return (products.keys() & after) - before
