"""What IR 10 and IR 7 share: layers that carry the names of the inputs and outputs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

import numpy as np

from graphport import (
    Array,
    Constant,
    Context,
    DType,
    Graph,
    Node,
    Op,
    OutPort,
    Parameter,
    Result,
    Tensor,
)
from graphport_openvino.ir.acceptance import note_extension
from graphport_openvino.ir.layer_list import LayerList, PortRef, Reserved
from graphport_openvino.ir.weights import WeightFile
from graphport_openvino.layer import Layer
from graphport_openvino.old.dialects import dialect_of
from graphport_openvino.old.queries import weights

_MAX_PLAIN_ELEMENTS = 8
"""Scales and the like have to be plain constants."""


class OldNetwork(LayerList, ABC):
    """Writes a graph that the dialect accepts. `names` has one for each input and output."""

    version: int

    def __init__(
        self, graph: Graph, file: WeightFile, names: Mapping[Node, str], context: Context
    ) -> None:
        super().__init__(file, names.values())
        self.dialect = dialect_of(context)
        self._half = bool(context.options.get("fp16"))
        self._ends: dict[OutPort, PortRef] = {}
        for node in graph.inputs:
            self._ends[node.out_port()] = self.add_input(Reserved(names[node]), node.out_port())
        named = {n.sources[0].node: n for n in graph.outputs if self.can_name(n.sources[0])}
        for node in graph.nodes():
            if not isinstance(node.op, Constant | Parameter | Result):
                layer = self.dialect.describe(node, context)
                assert isinstance(layer, Layer)
                note_extension(layer, context)
                name = Reserved(names[named[node]]) if node in named else _inner_name(node)
                self._ends.update(
                    zip(node.out_ports, self.add_node(name, node, layer), strict=True)
                )
        for node in graph.outputs:
            port = node.in_port().source
            end = self._ends[port]
            if named.get(port.node) is not node:
                end = self.add_copy(Reserved(names[node]), end)
            self.add_output(names[node], end)

    @staticmethod
    def data_of(layer: Layer) -> dict[str, Any]:
        """The runtimes of 2020 read flags as numbers, and only in some places as words."""
        return {key: int(v) if isinstance(v, bool) else v for key, v in layer.data.items()}

    def inputs_of(self, node: Node, layer: Layer) -> list[PortRef | Tensor | Array]:
        # Each use has a Const of its own, since these runtimes reorder and fuse them in place.
        return [
            self._ends.get(item) or weights(item) if isinstance(item, OutPort) else item
            for item in (node.sources if layer.inputs is None else layer.inputs)
        ]

    def compact(self, tensor: Tensor) -> Tensor:
        """With `half`, the weight in 16 bits, if it has already been rounded to them."""
        if self._half and tensor.dtype is DType.f32 and tensor.size > _MAX_PLAIN_ELEMENTS:
            wide = tensor.array()
            with np.errstate(over="ignore"):
                narrow = wide.astype(np.float16)
            if np.array_equal(narrow, wide):
                return Tensor.of(narrow)
        return tensor

    def can_name(self, port: OutPort) -> bool:
        """Whether an output can be found under the name of the layer that computes it."""
        node = port.node
        alone = len(node.out_ports) == 1 and port.consumer_count == 1
        return alone and not isinstance(node.op, (Parameter, *self.loses_name))

    loses_name: tuple[type[Op], ...] = ()

    @abstractmethod
    def add_input(self, name: str, port: OutPort) -> PortRef: ...

    @abstractmethod
    def add_node(self, name: str, node: Node, layer: Layer) -> list[PortRef]: ...

    @abstractmethod
    def add_copy(self, name: str, end: PortRef) -> PortRef:
        """A layer that changes nothing, and that the runtime keeps."""

    def add_output(self, name: str, end: PortRef) -> None:
        """Mark a port as an output."""


def _inner_name(node: Node) -> str:
    # A runtime calls several outputs 'name.0', 'name.1', and so on, as other layers may be called.
    return f"{node.name}/parts" if len(node.out_ports) > 1 else node.name or node.op.type_name
