"""Keeping one Transpose for each tensor and order, and no two in a row."""

from collections import defaultdict
from collections.abc import Sequence

import graphport_ops as ops
from graphport import Builder, Graph, Node, OutPort
from graphport_transforms.transposes.permutations import Order, compose, identity, is_identity


def is_transposed(port: OutPort) -> bool:
    """Whether a Transpose produces it. One that alone tells its input's rank has to stay."""
    node = port.node
    return isinstance(node.op, ops.Transpose) and node.in_port().source.shape is not None


def resolve(port: OutPort) -> tuple[OutPort, Order]:
    """The input and the order of the Transpose that produces `port`, or else `port` itself."""
    if is_transposed(port):
        return port.node.in_port().source, tuple(port.node.op_as(ops.Transpose).order)
    return port, identity(port.rank)


class TransposeCache:
    """The Transposes of a graph. Constructing it merges duplicate and consecutive ones."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._ports: dict[OutPort, dict[Order, OutPort]] = defaultdict(dict)
        for node in graph.nodes(ops.Transpose):
            self._merge(node)

    def of(self, tensor: OutPort) -> dict[Order, OutPort]:
        """The Transposes that consume a tensor."""
        known = self._ports[tensor].items()
        return {order: port for order, port in known if self._is_current(port, tensor)}

    def transposed(self, b: Builder, port: OutPort, order: Sequence[int]) -> OutPort:
        """`port` in another order, from a Transpose that exists if there is one."""
        tensor, first = resolve(port)
        total = compose(first, order)
        if is_identity(total):
            return tensor
        transposed = self._ports[tensor].get(total)
        if transposed is None or not self._is_current(transposed, tensor):
            transposed = self._ports[tensor][total] = b.add(ops.Transpose(order=total), tensor)
        return transposed

    def replace(self, node: Node, ports: Sequence[OutPort]) -> None:
        """Replace a node by ports that may be transposed, and merge adjacent Transposes."""
        consumers = [consumer.node for port in node.out_ports for consumer in port.consumers]
        node.replace_with(*ports)
        for consumer in consumers:
            if consumer in self._graph:
                if isinstance(consumer.op, ops.Transpose):
                    self._merge(consumer)
                elif isinstance(consumer.op, ops.ShapeOf):
                    _read_shape_upstream(consumer)

    def _is_current(self, port: OutPort, tensor: OutPort) -> bool:
        return port.node in self._graph and port.node.in_port().source is tensor

    def _merge(self, node: Node) -> None:
        if not is_transposed(port := node.out_port()):
            return
        source, order = resolve(port)
        if is_transposed(source) or is_identity(order):
            port = self.transposed(node.builder(), source, order)
        else:
            port = self._ports[source][order] = self.of(source).get(order, port)
        consumers = [consumer.node for consumer in node.out_port().consumers]
        if port.node is not node:
            node.replace_with(port)
        for consumer in consumers:
            if isinstance(consumer.op, ops.ShapeOf):
                _read_shape_upstream(consumer)


def _read_shape_upstream(node: Node) -> None:
    """Reading its shape is no reason to keep a Transpose."""
    if is_transposed(node.in_port().source):
        tensor, order = resolve(node.in_port().source)
        b = node.builder()
        b.replace(node, ops.build.shape(b, tensor, order))
