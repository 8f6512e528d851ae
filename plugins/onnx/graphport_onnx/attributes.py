"""Python values as the attributes of ONNX nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphport import DType, Tensor
from graphport_onnx.messages import TYPE_CODES, AttributeType


@dataclass(frozen=True)
class Reference:
    """In a function: the value that the calling node gives this attribute."""

    name: str
    type: int


def add_attributes(node: Any, attributes: Mapping[str, Any]) -> None:
    for name, value in attributes.items():
        _set_attribute(node.attribute.add(name=name), value)


def _set_attribute(proto: Any, value: Any) -> None:
    if isinstance(value, DType):
        value = TYPE_CODES[value]
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Reference):
        proto.type, proto.ref_attr_name = value.type, value.name
    elif isinstance(value, str):
        proto.type, proto.s = AttributeType.s, value.encode()
    elif isinstance(value, int):
        proto.type, proto.i = AttributeType.i, int(value)
    elif isinstance(value, float):
        proto.type, proto.f = AttributeType.f, value
    elif isinstance(value, np.ndarray):
        tensor = Tensor.of(value)
        proto.type, proto.t.data_type = AttributeType.t, TYPE_CODES[tensor.dtype]
        proto.t.dims.extend(tensor.shape)
        proto.t.raw_data = b"".join(tensor.chunks())
    elif not isinstance(value, Sequence):
        proto.type = AttributeType.g
        proto.g.CopyFrom(value)
    elif value and isinstance(value[0], str):
        proto.type = AttributeType.strings
        proto.strings.extend(item.encode() for item in value)
    elif any(isinstance(item, float) for item in value):
        proto.type = AttributeType.floats
        proto.floats.extend(value)
    else:
        proto.type = AttributeType.ints
        proto.ints.extend(value)
