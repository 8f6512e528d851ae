"""An operator that stands for an IR layer."""

from collections.abc import Sequence
from typing import Any

from graphport import Builder, Op, Operand, OutPort, TensorType
from graphport_openvino.layer import Layer


class Native(Op):
    """An IR layer that no standard operator matches. Lowerings make it; it is written as it is."""

    layer_type: str
    version: int | str
    data: Sequence[tuple[str, Any]]
    types: Sequence[TensorType]

    @property
    def type_name(self) -> str:
        return self.layer_type

    @property
    def attributes(self) -> dict[str, Any]:
        return dict(self.data)

    def infer(self, *inputs: OutPort) -> Sequence[TensorType]:
        return self.types


def add_native(b: Builder, layer: Layer, type: TensorType, *inputs: Operand) -> OutPort:
    data = [(k, tuple(v) if isinstance(v, list) else v) for k, v in layer.data.items()]
    return b.add(
        Native(layer_type=layer.type, version=layer.version, data=data, types=[type]), *inputs
    )
