"""Checks and shape arithmetic that operators and extractors share."""

from collections.abc import Iterable, Sequence

import numpy as np

from graphport import (
    Array,
    Arrays,
    Dim,
    DType,
    ModelError,
    Op,
    OutPort,
    Shape,
    ShapeError,
    Symbol,
    TensorType,
    UnsupportedError,
    dims,
    limits,
)

__all__ = [
    "broadcast_shapes",
    "current_dims",
    "current_ints",
    "fixed_int",
    "fixed_ints",
    "length_of",
    "normalize_axes",
    "normalize_axis",
    "require_integer",
    "require_layout",
    "same_dtype",
    "with_dim",
    "working_type",
]

_MAX_LISTED = 1 << 16


def same_dtype(*ports: OutPort | None) -> DType:
    found = {port.dtype: None for port in ports if port is not None}
    if len(found) != 1:
        raise ModelError(
            f"its inputs must have one element type, not {' and '.join(map(str, found))}"
        )
    return next(iter(found))


def require_integer(port: OutPort, role: str) -> None:
    if not port.dtype.is_integer:
        raise ModelError(f"its {role} must be integers, not {port.dtype}")


def require_layout(x: OutPort, axes: str) -> None:
    """Require the rank of a layout such as "NCHW"."""
    if x.rank != len(axes):
        raise ShapeError(f"it needs an input laid out as [{','.join(axes)}], not {x.type}")


def working_type(*ports: OutPort) -> DType:
    """The float type to compute in: f64 if any of the ports has it, or else f32."""
    return DType.f64 if any(port.dtype is DType.f64 for port in ports) else DType.f32


def require_one_of(name: str, value: object, choices: Iterable[object]) -> None:
    if value not in choices:
        raise ModelError(f"its {name} is {value!r}, not {' or '.join(map(repr, choices))}")


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ShapeError(f"axis {axis} does not exist in rank {rank}")
    return axis % rank


def normalize_axes(axes: Iterable[int], rank: int) -> list[int]:
    normalized = [normalize_axis(axis, rank) for axis in axes]
    if len(set(normalized)) != len(normalized):
        raise ModelError(f"its axes {normalized} repeat an axis")
    return normalized


def broadcast_shapes(*shapes: Shape | None) -> Shape | None:
    result: Shape = ()
    for shape in shapes:
        if shape is None:
            return None
        if not result or shape == result:
            result = shape
        elif shape:
            longer, shorter = (shape, result) if len(shape) > len(result) else (result, shape)
            merged = list(longer)
            for index, dim in enumerate(shorter, len(longer) - len(shorter)):
                if (size := dims.broadcast(merged[index], dim)) is None:
                    raise ShapeError(f"sizes {merged[index]} and {dim} cannot be broadcast")
                merged[index] = size
            result = tuple(merged)
    return result


def merge(a: Dim, b: Dim, what: str) -> Dim:
    """The better known of two sizes that must be equal."""
    if not dims.may_equal(a, b):
        raise ShapeError(f"{what} differ: {a} and {b}")
    return b if isinstance(a, Symbol) and not isinstance(b, Symbol) else a


def checked_size(dim: Dim) -> Dim:
    if dims.bounds(dim)[1] < 0:
        raise ShapeError(f"an output size would be {dim}")
    return dims.as_size(dim)


def with_dim(shape: Shape, axis: int, dim: Dim) -> Shape:
    return (*shape[:axis], dim, *shape[axis + 1 :])


def unknown_shape(rank: int | None) -> Shape | None:
    if rank is None:
        return None
    limits.require_shape(rank)
    return tuple(Symbol() for _ in range(rank))


def same_rank(x: OutPort) -> TensorType:
    """The type of `x` with every size forgotten."""
    return TensorType(x.dtype, unknown_shape(None if x.shape is None else x.rank))


def length_of(port: OutPort, what: str) -> int:
    """The fixed length of a short list, such as axes or sizes, that is given as a tensor."""
    if port.type.size is None:
        raise UnsupportedError(f"the number of its {what} must be fixed")
    if port.type.size > _MAX_LISTED:
        raise UnsupportedError(f"it has {port.type.size:,} {what}; the limit is {_MAX_LISTED:,}")
    return port.type.size


def fixed_ints(port: OutPort, what: str) -> list[int]:
    """The values of an integer input that must be constant."""
    require_integer(port, what)
    values = port.ints()
    if values is None:
        raise UnsupportedError(f"its {what} must be constant")
    return values


def fixed_int(port: OutPort, what: str) -> int:
    values = fixed_ints(port, what)
    if len(values) != 1:
        raise ModelError(f"its {what} must be one number, not {len(values)}")
    return values[0]


def current_ints(port: OutPort) -> list[int] | None:
    """A small integer input's present values, for inference."""
    require_integer(port, "axes, sizes and indices")
    value = port.current_value
    return None if value is None else value.reshape(-1).tolist()


def current_dims(port: OutPort) -> list[Dim] | None:
    """A small integer input's values, as symbols where unknown. None if its length is unknown."""
    require_integer(port, "axes, sizes and indices")
    elements = port.elements
    return None if elements is None else elements.reshape(-1).tolist()


def as_ints(array: Array) -> list[int]:
    return [int(item) for item in array.reshape(-1).tolist()]


def move_elements(
    op: Op, data: Sequence[OutPort], controls: Sequence[OutPort] = ()
) -> Arrays | None:
    """Evaluate an operator that only moves values, on partly known data and known controls."""
    arrays = [port.elements for port in data] + [port.current_value for port in controls]
    return None if any(array is None for array in arrays) else op.evaluate(*arrays)


def widened(array: Array) -> Array:
    """Narrow floats as f32, in which runtimes compute them too."""
    narrow = array.dtype.itemsize == 2 and array.dtype.kind not in "iu"
    return array.astype(np.float32) if narrow else array
