"""IR layers as data, and an operator that stands for one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphport import Array, Builder, Op, Operand, OutPort, Tensor, TensorType


@dataclass(frozen=True)
class Layer:
    """How one node is written."""

    type: str
    opset: int
    data: Mapping[str, Any] = field(default_factory=dict)
    inputs: Sequence[OutPort | Tensor | Array] | None = None
    """Tensors and arrays become constants. None means the node's own inputs."""
    unused_outputs: Sequence[TensorType] = ()
    """Outputs that the layer has beyond the node's."""


class Native(Op):
    """An IR layer that no standard operator matches. Lowerings make it; it is written as it is."""

    layer_type: str
    opset: int
    data: Sequence[tuple[str, Any]]
    types: Sequence[TensorType]

    @property
    def type_name(self) -> str:
        return self.layer_type

    def infer(self, *inputs: OutPort) -> Sequence[TensorType]:
        return self.types


def add_native(b: Builder, layer: Layer, type: TensorType, *inputs: Operand) -> OutPort:
    data = [(k, tuple(v) if isinstance(v, list) else v) for k, v in layer.data.items()]
    return b.add(Native(layer_type=layer.type, opset=layer.opset, data=data, types=[type]), *inputs)
