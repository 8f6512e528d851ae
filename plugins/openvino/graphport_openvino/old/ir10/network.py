"""A graph as the layers of IR 10."""

from collections.abc import Sequence

import numpy as np

import graphport_ops as ops
from graphport import Node, OutPort, Tensor, TensorType
from graphport_openvino.ir.layer_list import PortRef
from graphport_openvino.layer import Layer
from graphport_openvino.old.dialects import IR10
from graphport_openvino.old.network import OldNetwork


class Ir10Network(OldNetwork):
    version = 10
    loses_name = (ops.Tile, ops.MatMul)

    def add_input(self, name: str, port: OutPort) -> PortRef:
        data = {"shape": port.dims, "element_type": port.dtype}
        return self.add_layer(name, "Parameter", 1, data, [], [port.type])[0]

    def add_constant(self, name: str, tensor: Tensor, names: Sequence[list[str]] = ()) -> PortRef:
        end = super().add_constant(name, self.compact(tensor))
        if end.type.dtype is tensor.dtype:
            return end
        data, wide = {"destination_type": tensor.dtype}, TensorType(tensor.dtype, tensor.shape)
        return self.add_layer(f"{name}/widened", "Convert", 1, data, [end], [wide])[0]

    def add_node(self, name: str, node: Node, layer: Layer) -> list[PortRef]:
        inputs = self.inputs_of(node, layer)
        types = [port.type for port in node.out_ports]
        return self.add_layer(name, layer.type, layer.version, self.data_of(layer), inputs, types)

    def add_copy(self, name: str, end: PortRef) -> PortRef:
        if not end.type.dtype.is_float and self.dialect is IR10:  # A Power computes in f32.
            return self.add_layer(name, "Select", 1, {}, [np.array(True), end, end], [end.type])[0]
        one = np.ones((), end.type.dtype.numpy)
        return self.add_layer(name, "Power", 1, {}, [end, one], [end.type])[0]

    def add_output(self, name: str, end: PortRef) -> None:
        self.add_result(name, end)
