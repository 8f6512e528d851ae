"""Keeping one Transpose for each tensor and order, and none behind another."""

from collections import defaultdict
from collections.abc import Sequence

import graphport_ops as ops
from graphport import Builder, Graph, Node, OutPort
from graphport_transforms.transposes.orders import Order, chained, identity, is_identity


def is_view(port: OutPort) -> bool:
    """Whether a Transpose makes it. One that alone tells its input's rank has to stay."""
    node = port.node
    return isinstance(node.op, ops.Transpose) and node.in_port().source.shape is not None


def resolve(port: OutPort) -> tuple[OutPort, Order]:
    """The tensor of which `port` is a view, and the order of that view."""
    if is_view(port):
        return port.node.in_port().source, tuple(port.node.op_as(ops.Transpose).order)
    return port, identity(port.rank)


class Views:
    """The Transposes of a graph. Making this merges those that the graph has."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._ports: dict[OutPort, dict[Order, OutPort]] = defaultdict(dict)
        for node in graph.nodes(ops.Transpose):
            self._settle(node)

    def of(self, tensor: OutPort) -> dict[Order, OutPort]:
        """The Transposes that read a tensor."""
        known = self._ports[tensor].items()
        return {order: port for order, port in known if self._still_reads(port, tensor)}

    def transposed(self, b: Builder, port: OutPort, order: Sequence[int]) -> OutPort:
        """`port` in another order, from a Transpose that exists if there is one."""
        tensor, first = resolve(port)
        total = chained(first, order)
        if is_identity(total):
            return tensor
        view = self._ports[tensor].get(total)
        if view is None or not self._still_reads(view, tensor):
            view = self._ports[tensor][total] = b.add(ops.Transpose(order=total), tensor)
        return view

    def replace(self, node: Node, ports: Sequence[OutPort]) -> None:
        """Replace a node by ports that may be views, and merge the Transposes that then meet."""
        readers = [reader.node for port in node.out_ports for reader in port.consumers]
        node.replace_with(*ports)
        for reader in readers:
            if reader in self._graph:
                if isinstance(reader.op, ops.Transpose):
                    self._settle(reader)
                elif isinstance(reader.op, ops.ShapeOf):
                    _read_shape_upstream(reader)

    def _still_reads(self, port: OutPort, tensor: OutPort) -> bool:
        return port.node in self._graph and port.node.in_port().source is tensor

    def _settle(self, node: Node) -> None:
        if not is_view(port := node.out_port()):
            return
        source, order = resolve(port)
        if is_view(source) or is_identity(order):
            port = self.transposed(node.builder(), source, order)
        else:
            port = self._ports[source][order] = self.of(source).get(order, port)
        readers = [reader.node for reader in node.out_port().consumers]
        if port.node is not node:
            node.replace_with(port)
        for reader in readers:
            if isinstance(reader.op, ops.ShapeOf):
                _read_shape_upstream(reader)


def _read_shape_upstream(node: Node) -> None:
    """Reading its shape is no reason to keep a Transpose."""
    if is_view(node.in_port().source):
        tensor, order = resolve(node.in_port().source)
        b = node.builder()
        b.replace(node, ops.build.shape(b, tensor, order))
