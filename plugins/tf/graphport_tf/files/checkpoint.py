"""TensorFlow's checkpoints: a sorted table `PREFIX.index`, and shards that hold the values."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
from google.protobuf.message import DecodeError

from graphport import (
    Array,
    Context,
    ModelError,
    SourceFile,
    Tensor,
    UnsupportedError,
    companion_path,
)
from graphport_tf.files.messages import SCHEMA
from graphport_tf.files.values import dtype_of

_FOOTER = 48
_MAGIC = bytes.fromhex("57fb808b247547db")
_MAX_KEY = 4096
_AGAIN = "Download or export it again."


@dataclass(frozen=True)
class Prefix:
    """How the names of a checkpoint's files start."""

    anchor: Path
    """A file that the user named. The checkpoint may not leave its folder."""
    location: str

    def file(self, suffix: str = "") -> Path:
        return companion_path(self.anchor, self.location + suffix)


class Checkpoint:
    def __init__(self, prefix: Prefix, context: Context) -> None:
        self._context = context
        self.index = prefix.file(".index")
        if not self.index.exists():
            if (single := prefix.file()).is_file():
                cause = f"the checkpoint '{single}' is in the format from before TensorFlow 0.12"
                raise UnsupportedError(cause, "Save it again with TensorFlow, or freeze the graph.")
            remedy = "Put that file there, or name the checkpoint with --checkpoint PREFIX."
            raise ModelError(f"the variables are in '{self.index}', which is missing", remedy)
        self._prefix = prefix
        self._shards: dict[int, SourceFile] = {}
        self._intact: set[bytes] = set()
        try:
            self._entries = dict(_table(context.open(self.index)))
            self._header = self._parse("BundleHeaderProto", b"")
        except (IndexError, KeyError) as error:
            raise self._damaged() from error
        if self._header.endianness:
            raise UnsupportedError("the checkpoint is big-endian", "Freeze the graph instead.")

    def tensor(self, key: str, part: str = "") -> Tensor:
        """A saved tensor, or the part of it that a text such as `4 3 0,2:-` describes."""
        if key.encode() not in self._entries:
            remedy = "Name the checkpoint that belongs to this graph with --checkpoint PREFIX."
            raise ModelError(f"'{self.index}' has no value for '{key}'", remedy)
        entry = self._parse("BundleEntryProto", key.encode())
        whole = self._assembled(key, entry) if entry.slices else self._stored(key.encode())
        if not part:
            return whole
        ranges = [text.split(",") for text in part.split()[-1].split(":")]
        window = _window([(0, -1) if r == ["-"] else (int(r[0]), int(r[1])) for r in ranges])
        shape = [len(range(size)[cut]) for size, cut in zip(whole.shape, window, strict=True)]
        return Tensor.computed(whole.dtype, shape, lambda array: array[window], whole)

    def files(self) -> list[Path]:
        """The index, and each shard that it refers to. Fails if one lies outside the folder."""
        shards = {self._parse("BundleEntryProto", key).shard_id for key in self._entries if key}
        return [self.index, *map(self._shard_path, shards)]

    def _shard_path(self, shard: int) -> Path:
        return self._prefix.file(f".data-{shard:05}-of-{self._header.num_shards:05}")

    def _parse(self, message: str, key: bytes) -> Any:
        parsed = SCHEMA.new(message)
        try:
            parsed.ParseFromString(self._entries[key])
        except (DecodeError, KeyError) as error:
            raise self._damaged() from error
        return parsed

    def _damaged(self) -> ModelError:
        return ModelError(f"'{self.index}' is damaged", _AGAIN)

    def _stored(self, key: bytes) -> Tensor:
        entry = self._parse("BundleEntryProto", key)
        if entry.shard_id not in self._shards:
            path = self._shard_path(entry.shard_id)
            if not path.exists():
                remedy = "Put that file beside the checkpoint's index."
                raise ModelError(f"its value is in '{path}', which is missing", remedy)
            self._shards[entry.shard_id] = self._context.open(path)
        shape, shard = [dim.size for dim in entry.shape.dim], self._shards[entry.shard_id]
        tensor = Tensor.in_file(dtype_of(entry.dtype), shape, shard, entry.offset, entry.size)
        if key not in self._intact and _checksum(tensor.chunks()) != entry.crc32c:
            raise ModelError(f"its value in '{shard.path}' is damaged: the checksum fails", _AGAIN)
        self._intact.add(key)
        return tensor

    def _assembled(self, key: str, entry: Any) -> Tensor:
        """A tensor that was saved in slices."""
        dtype, shape = dtype_of(entry.dtype), [dim.size for dim in entry.shape.dim]
        extents = [
            [(e.start, e.length if e.HasField("length") else -1) for e in piece.extent]
            for piece in entry.slices
        ]
        pieces = [self._stored(_slice_key(key, extent)) for extent in extents]
        if sum(piece.nbytes for piece in pieces) != dtype.nbytes(shape):
            raise self._damaged()

        def assemble(*arrays: Array) -> Array:
            whole = np.zeros(shape, dtype.numpy)
            for extent, array in zip(extents, arrays, strict=True):
                whole[_window(extent)] = array
            return whole

        return Tensor.computed(dtype, shape, assemble, *pieces)


def _checksum(chunks: Iterable[bytes | memoryview]) -> int:
    """The CRC32C as LevelDB stores it: rotated, and with a constant added."""
    crc = 0
    for chunk in chunks:
        crc = google_crc32c.extend(crc, bytes(chunk))
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32


def _window(extents: Sequence[tuple[int, int]]) -> tuple[slice, ...]:
    return tuple(slice(start, None if length < 0 else start + length) for start, length in extents)


def _slice_key(key: str, extents: Sequence[tuple[int, int]]) -> bytes:
    """A slice's key in the table, in a code whose bytes sort as its numbers do."""
    rank = bytes([1, len(extents)]) if extents else b"\0"
    code = b"\0" + key.encode().replace(b"\0", b"\0\xff") + b"\0\1" + rank
    for number in (number for extent in extents for number in extent):
        length = max(number, ~number).bit_length() // 7 + 1
        marked = (number % 256**length) ^ ((2**length - 1) << 7 * length)
        code += marked.to_bytes(length)
    return code


def _table(file: SourceFile) -> Iterator[tuple[bytes, bytes]]:
    """The entries of a LevelDB table. The footer locates a block, which locates the others."""
    footer = BytesIO(file.read(max(file.size - _FOOTER, 0)))
    if not footer.getvalue().endswith(_MAGIC):
        raise KeyError("magic")
    _, _, offset, size = (_varint(footer) for _ in range(4))
    end = 0
    for _, location in _block(file, offset, size):
        handle = BytesIO(location)
        offset, size = _varint(handle), _varint(handle)
        if offset < end:
            raise IndexError("blocks overlap")
        end = offset + size
        yield from _block(file, offset, size)


def _block(file: SourceFile, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    data = file.read(offset, size + 1)
    if _checksum([data]) != int.from_bytes(file.read(offset + size + 1, 4), "little"):
        raise IndexError("the checksum fails")
    if data[-1]:
        cause = f"'{file.path}' is compressed"
        raise UnsupportedError(cause, "Save the checkpoint again with TensorFlow 1.1 or later.")
    restarts = int.from_bytes(data[-5:-1], "little")
    stream, key = BytesIO(data), b""
    while stream.tell() < size - 4 * (restarts + 1):
        shared, fresh, length = _varint(stream), _varint(stream), _varint(stream)
        if shared + fresh > _MAX_KEY or length > size:
            raise IndexError("an entry is too long")
        key = key[:shared] + stream.read(fresh)
        yield key, stream.read(length)


def _varint(stream: BytesIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = stream.read(1)[0]
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            return number
    raise IndexError("a number is too long")
