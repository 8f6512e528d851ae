"""TensorFlow's types, shapes, tensors and attributes as Graphport's."""

import math
from typing import Any

import numpy as np

from graphport import Array, DType, ModelError, Shape, SourceFile, Symbol, Tensor, UnsupportedError
from graphport_tf.files.messages import REFERENCE, TYPE_NAMES

# Quantized types are plain integers; the operators that read them are told the range.
_DTYPES = {
    "FLOAT": DType.f32,
    "DOUBLE": DType.f64,
    "HALF": DType.f16,
    "BFLOAT16": DType.bf16,
    "INT8": DType.i8,
    "INT16": DType.i16,
    "INT32": DType.i32,
    "INT64": DType.i64,
    "UINT8": DType.u8,
    "UINT16": DType.u16,
    "UINT32": DType.u32,
    "UINT64": DType.u64,
    "QINT8": DType.i8,
    "QINT16": DType.i16,
    "QINT32": DType.i32,
    "QUINT8": DType.u8,
    "QUINT16": DType.u16,
    "BOOL": DType.boolean,
    "COMPLEX64": DType.c64,
    "COMPLEX128": DType.c128,
}
# The field that lists the values, and how its numbers are laid out. 16-bit floats are bit patterns.
_LISTED = {
    DType.f32: ("float_val", "<f4"),
    DType.f64: ("double_val", "<f8"),
    DType.f16: ("half_val", "<u2"),
    DType.bf16: ("half_val", "<u2"),
    DType.i64: ("int64_val", "<i8"),
    DType.u32: ("uint32_val", "<u4"),
    DType.u64: ("uint64_val", "<u8"),
    DType.boolean: ("bool_val", "?"),
    DType.c64: ("scomplex_val", "<f4"),
    DType.c128: ("dcomplex_val", "<f8"),
}


def dtype_of(code: int) -> DType:
    name = TYPE_NAMES.get(code % REFERENCE, f"number {code}")
    if name not in _DTYPES:
        raise UnsupportedError(f"the element type {name.lower()} is not supported")
    return _DTYPES[name]


def read_shape(proto: Any) -> Shape | None:
    if proto.unknown_rank:
        return None
    return tuple(dim.size if dim.size >= 0 else Symbol() for dim in proto.dim)


def read_tensor(proto: Any, file: SourceFile) -> Tensor:
    """A constant of `file`. A large one stays there."""
    dtype, shape = dtype_of(proto.dtype), tuple(dim.size for dim in proto.tensor_shape.dim)
    if spans := proto.tensor_content_span:
        return Tensor.in_file(dtype, shape, file, *spans[-2:])
    if proto.tensor_content:
        return Tensor.from_bytes(dtype, shape, proto.tensor_content)
    if spans := proto.float_val_span or proto.double_val_span:
        if len(spans) == 2 and spans[1] == dtype.nbytes(shape):
            return Tensor.in_file(dtype, shape, file, *spans)
        data = b"".join(map(file.read, spans[0::2], spans[1::2]))
    else:
        field, layout = _LISTED.get(dtype) or ("int_val", dtype.numpy.str)
        wide = np.int64 if field in ("int_val", "half_val") else layout
        data = np.array(getattr(proto, field), wide).astype(layout).tobytes()
    if len(data) >= dtype.nbytes(shape):
        return Tensor.from_bytes(dtype, shape, data)
    return _filled(np.frombuffer(data, dtype.numpy), dtype, shape)


def _filled(listed: Array, dtype: DType, shape: tuple[int, ...]) -> Tensor:
    """A constant may list a few values and repeat the last."""

    def fill(listed: Array) -> Array:
        if listed.size <= 1:
            return np.broadcast_to(listed[0] if listed.size else np.zeros((), dtype.numpy), shape)
        return np.pad(listed, (0, math.prod(shape) - listed.size), "edge").reshape(shape)

    return Tensor.computed(dtype, shape, fill, Tensor.of(listed))


def read_attribute(proto: Any, file: SourceFile) -> Any:
    """An attribute as a plain value. A function is its name."""
    fields = proto.ListFields()
    if len(fields) != 1:
        raise ModelError("an attribute has no value, or several")
    field, value = fields[0]
    if field.name != "list":
        return _plain(field.name, value, file)
    return [_plain(kind.name, item, file) for kind, items in value.ListFields() for item in items]


def _plain(kind: str, value: Any, file: SourceFile) -> Any:
    match kind:
        case "s":
            return value.decode(errors="backslashreplace")
        case "type":
            return dtype_of(value)
        case "shape":
            return read_shape(value)
        case "tensor":
            return read_tensor(value, file)
        case "func":
            return value.name
        case "placeholder":
            raise UnsupportedError("an attribute is left to the function's caller")
    return value
