"""A Slice as the bounds that StridedSlice takes."""

from typing import NamedTuple

import numpy as np

from graphport import Array, OutPort
from graphport_openvino.old.queries import ints, resizable, sizes


class Bounds(NamedTuple):
    limits: Array
    """The starts, the stops and the steps, as three rows with an entry for each axis."""
    open_ends: list[int]
    """1 for each axis that is kept to its end."""


def bounds_of(x: OutPort, *given: OutPort) -> Bounds:
    shape = sizes(x)
    limits = np.array([[0] * x.rank, shape, [1] * x.rank], np.int64)
    open_ends = [1] * x.rank
    for start, stop, step, axis in zip(*map(ints, given), strict=True):
        kept = range(shape[axis])[start:stop:step]
        far = abs(stop) >= 2**31 - 1
        open_ends[axis] = int(far if resizable(x) else kept.stop == shape[axis])
        # A bound that counts from the end stays so, to follow a reshape.
        first = start if -shape[axis] <= start < 0 else kept.start
        last = kept.stop if open_ends[axis] else stop
        limits[:, axis] = first, last, min(step, shape[axis])
    return Bounds(limits, open_ends)
