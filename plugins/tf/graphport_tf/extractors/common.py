"""What the extractor modules share."""

from collections.abc import Sequence

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, ModelError, OutPort, UnsupportedError
from graphport_ops import build

Ints = Sequence[int]

MAX_PARTS = 1 << 16


def check_parts(count: int) -> None:
    if not 0 < count <= MAX_PARTS:
        raise ModelError(f"it has {count} outputs, but may have from 1 to {MAX_PARTS}")


def extremes(dtype: DType) -> tuple[float, float]:
    """The lowest and the highest finite value."""
    if dtype.is_integer:
        return dtype.limits
    highest = float(np.finfo(dtype.numpy).max)
    return -highest, highest


def fixed_ints(port: OutPort, what: str) -> list[int]:
    ops.checks.require_integer(port, what)
    values = port.ints()
    if values is None:
        raise UnsupportedError(f"its {what} must be constant")
    return values


def fixed_int(port: OutPort, what: str) -> int:
    values = fixed_ints(port, what)
    if len(values) != 1:
        raise ModelError(f"its {what} must be one number, not {len(values)}")
    return values[0]


def element(b: Builder, vector: OutPort, index: int) -> OutPort:
    """One entry of an integer vector, as an i64 scalar."""
    return b.add(ops.Gather(), build.index_vector(b, vector), index)


def columns(b: Builder, pairs: OutPort) -> tuple[OutPort, OutPort]:
    """The counts before and after, as i64 vectors, from TensorFlow's [n,2] table of them."""
    if pairs.shape is not None and (pairs.rank != 2 or pairs.dims[1] != 2):
        raise ModelError(f"its paddings must be [n,2], not {pairs.type}")
    table = build.cast(b, pairs, DType.i64)
    return b.add(ops.Gather(axis=1), table, 0), b.add(ops.Gather(axis=1), table, 1)


def positions(b: Builder, x: OutPort, axis: int) -> OutPort:
    """0, 1, ... for each place along an axis, as i64."""
    return b.add(ops.Range(), 0, build.size(b, x, axis), 1)


def stack(b: Builder, parts: Sequence[OutPort], axis: int) -> OutPort:
    return b.add(ops.Concat(axis=axis), *(build.unsqueeze(b, part, [axis]) for part in parts))


def move_axis(b: Builder, x: OutPort, source: int, destination: int) -> OutPort:
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(source))
    return x if order == sorted(order) else b.add(ops.Transpose(order=order), x)
