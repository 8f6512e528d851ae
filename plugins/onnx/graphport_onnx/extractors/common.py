"""What the extractor modules share."""

from collections.abc import Sequence

from graphport import Builder, DType, OutPort, UnsupportedError
from graphport_ops import build

Ints = Sequence[int]
Floats = Sequence[float]


def fixed_ints(port: OutPort, what: str) -> list[int]:
    values = port.ints()
    if values is None:
        raise UnsupportedError(f"its {what} must be constant")
    return values


def length_of(port: OutPort, what: str) -> int:
    if port.type.size is None:
        raise UnsupportedError(f"the number of its {what} must be fixed")
    return port.type.size


def given(port: OutPort | None) -> OutPort | None:
    """An optional input, with an empty tensor taken as omitted."""
    return None if port is None or port.type.size == 0 else port


def index_vector(b: Builder, port: OutPort) -> OutPort:
    return build.cast(b, build.as_vector(b, port), DType.i64)
