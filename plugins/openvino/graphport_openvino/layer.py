"""What an emitter for IR gives: the layer that a node is written as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graphport import Array, OutPort, Tensor, TensorType

__all__ = ["Layer"]


@dataclass(frozen=True)
class Layer:
    type: str
    version: int | str
    """The number of one of OpenVINO's opsets, or an extension's version, such as "extension"."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """The attributes: text, numbers, flags, element types and lists of those."""
    inputs: Sequence[OutPort | Tensor | Array] | None = None
    """Tensors and arrays become constants. None means the node's own inputs."""
    unused_outputs: Sequence[TensorType] = ()
    """Outputs that the layer has beyond the node's."""
    blobs: Mapping[str, Tensor] = field(default_factory=dict)
    """Only in IR 7: the weights that the layer holds itself."""
