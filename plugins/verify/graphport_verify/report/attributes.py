"""An operator's attributes as plain text."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np

from graphport import DType, Op, Tensor, TensorType, Variable

_LONGEST = 200


def attributes_of(op: Op) -> list[list[str]]:
    given = ((k, v) for k, v in op.attributes.items() if k not in op.bodies and v is not None)
    texts = ((name, _plain(value)) for name, value in given)
    return [[name, t if len(t) <= _LONGEST else f"{t[:_LONGEST]}…"] for name, t in texts]


def _plain(value: Any) -> str:
    if isinstance(value, np.ndarray):  # It may be a weight, and those stay off the page.
        value = Tensor.of(value)
    if value is None or isinstance(value, bool | np.bool):
        return str(value).lower()
    if isinstance(value, float | np.floating):
        return f"{value:.7g}"
    if isinstance(value, DType | TensorType | Tensor):
        return str(value)
    if isinstance(value, Variable | Enum):
        return str(value.name)
    if isinstance(value, Op):
        settings = _plain(value.attributes)
        return f"{value.type_name} ({settings})" if settings else value.type_name
    if is_dataclass(value) and type(value).__str__ is object.__str__:
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_plain(item)}" for key, item in value.items() if item is not None)
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_plain, value))}]"
    return str(value)
