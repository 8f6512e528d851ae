"""What the extractor modules share."""

from collections.abc import Sequence

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort
from graphport_ops import build

Ints = Sequence[int]

MAX_PARTS = 1 << 16


def check_parts(count: int) -> None:
    if not 0 < count <= MAX_PARTS:
        raise ModelError(f"it has {count} outputs, but may have from 1 to {MAX_PARTS}")


def extremes(dtype: DType) -> tuple[float, float]:
    """The lowest and the highest finite value."""
    return dtype.limits if dtype.is_integer else (-dtype.largest, dtype.largest)


def columns(b: Builder, pairs: OutPort) -> tuple[OutPort, OutPort]:
    """The counts before and after, as i64 vectors, from TensorFlow's [n,2] table of them."""
    if pairs.shape is not None and (pairs.rank != 2 or pairs.dims[1] != 2):
        raise ModelError(f"its paddings must be [n,2], not {pairs.type}")
    table = build.cast(b, pairs, DType.i64)
    return b.add(ops.Gather(axis=1), table, 0), b.add(ops.Gather(axis=1), table, 1)
