"""The weights in a caffemodel. All else in it is skipped, so no fork's field can stop it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from graphport import Array, DType, ModelError, SourceFile, Tensor
from graphport.text_format import decode
from graphport.wire import Schema
from graphport_caffe.legacy import modern_type

SCHEMA = Schema(
    "caffe",
    {
        "Net": "repeated Layer layer = 100; repeated V1Layer layers = 2",
        "Layer": "bytes name = 1; bytes type = 2; repeated Blob blobs = 7",
        "V1Layer": "V0Layer layer = 1; bytes name = 4; int32 type = 5; repeated Blob blobs = 6",
        "V0Layer": "bytes name = 1; bytes type = 2; repeated Blob blobs = 50",
        "Shape": "repeated int64 dim = 1",
        # The raw fields are those of NVIDIA's fork, and of OpenCV's files in half precision.
        "Blob": """
            int32 num = 1; int32 channels = 2; int32 height = 3; int32 width = 4; Shape shape = 7;
            repeated bulk float data = 5; repeated bulk double double_data = 8;
            repeated bulk float diff = 6; repeated bulk double double_diff = 9;
            int32 raw_data_type = 10; bulk bytes raw_data = 12
        """,
    },
)
_OLD_AXES = ("num", "channels", "height", "width")
_RAW_TYPES = {0: DType.f64, 1: DType.f32, 2: DType.f16}
_OTHER_FILES = (
    (b"version https://git-lfs", "a Git LFS pointer", "Fetch the weights with 'git lfs pull'."),
    (b"\x89HDF", "an HDF5 file", "Load it in Caffe, and write a caffemodel with Net.save()."),
)


@dataclass(frozen=True)
class StoredLayer:
    name: str
    type: str
    blobs: Sequence[Any]
    file: SourceFile

    def tensors(self) -> list[Tensor]:
        return [_tensor(blob, self.file) for blob in self.blobs]


def stored_layers(file: SourceFile) -> Iterator[StoredLayer]:
    """The layers that have weights, in any of Caffe's three formats."""
    head = file.read(0, min(file.size, 32))
    for start, what, remedy in _OTHER_FILES:
        if head.startswith(start):
            raise ModelError(f"this is {what}, not a caffemodel", remedy).at(file=file.path)
    net = SCHEMA.read("Net", file, "a caffemodel")
    for layer in net.layer:
        if layer.blobs:
            yield StoredLayer(decode(layer.name), decode(layer.type), layer.blobs, file)
    for outer in net.layers:
        layer = outer.layer if outer.HasField("layer") else outer
        if layer.blobs:
            kind = modern_type(layer.type if layer is outer else decode(layer.type))
            yield StoredLayer(decode(layer.name), kind, layer.blobs, file)


def _tensor(blob: Any, file: SourceFile) -> Tensor:
    old = any(blob.HasField(axis) for axis in _OLD_AXES)
    shape = [getattr(blob, axis) for axis in _OLD_AXES] if old else list(blob.shape.dim)
    if blob.double_data or blob.double_data_span:
        dtype, values, spans = DType.f64, blob.double_data, blob.double_data_span
    elif blob.raw_data or blob.raw_data_span:
        if blob.raw_data_type not in _RAW_TYPES:
            raise ModelError("its weights are integers, which only a fork's own layers can read")
        dtype, spans = _RAW_TYPES[blob.raw_data_type], blob.raw_data_span
        values = np.frombuffer(blob.raw_data, dtype.numpy, len(blob.raw_data) * 8 // dtype.bits)
    else:
        dtype, values, spans = DType.f32, blob.data, blob.data_span
    pieces = [
        Tensor.in_file(dtype, [length * 8 // dtype.bits], file, offset, length)
        for offset, length in zip(spans[::2], spans[1::2], strict=True)
    ] or [Tensor.of(np.array(values, dtype.numpy))]
    return shaped(pieces, shape)


def shaped(pieces: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    """Vectors, joined into one f32 tensor."""
    count = sum(piece.size for piece in pieces)
    if count != math.prod(shape):
        raise ModelError(f"its weights have the shape {list(shape)}, but {count} values")
    if len(pieces) == 1 and pieces[0].dtype is DType.f32:
        return pieces[0].reshaped(shape)
    return Tensor.computed(DType.f32, shape, partial(_joined, shape), *pieces)


def _joined(shape: Sequence[int], *pieces: Array) -> Array:
    return np.concatenate(pieces).reshape(shape)
