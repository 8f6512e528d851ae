"""The geometry that convolutions and poolings share. Tensors are laid out as [N,C,...]."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from graphport import Array, Dim, ModelError, Op, OutPort, Shape, ShapeError, Symbol, dims, limits
from graphport_ops.checks import require_one_of
from graphport_ops.terms import Term


class Window(NamedTuple):
    """A window along one spatial axis."""

    kernel: int
    stride: int
    dilation: int
    begin: int
    end: int

    @property
    def extent(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    def starts(self, size: Term, auto_pad: str = "explicit") -> Term:
        """The input index at which each window starts, as a column. It is negative in the pad."""
        begin: Term | int = self.begin
        span = size + (self.begin + self.end - self.extent)
        if auto_pad != "explicit":
            span = size - 1
            total = (self.extent - 1 - span % self.stride).at_least(0)
            begin = (total + int(auto_pad == "same_lower")) / 2
        count = (span + self.stride) / self.stride
        return (count.count_up() * self.stride - begin).unsqueeze([1])

    @property
    def taps(self) -> list[int]:
        """The distance of each of the kernel's elements from the window's start."""
        return list(range(0, self.extent, self.dilation))


class Windowed(Op):
    """Base of operators that slide a window. Empty attributes mean 1, or no padding."""

    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    pads_begin: Sequence[int] = ()
    pads_end: Sequence[int] = ()
    auto_pad: Literal["explicit", "same_upper", "same_lower"] = "explicit"
    """`same` pads so that the output is the input over the stride, rounded up."""

    def windows(self, kernel: Sequence[int], sizes: Sequence[Dim] = ()) -> list[Window]:
        """The window on each axis. Automatic pads are worked out where `sizes` are known."""
        require_one_of("auto_pad", self.auto_pad, ("explicit", "same_upper", "same_lower"))
        columns = [kernel]
        for name, least in (("strides", 1), ("dilations", 1), ("pads_begin", 0), ("pads_end", 0)):
            values = getattr(self, name) or (least,) * len(kernel)
            if len(values) != len(kernel) or min(values) < least:
                raise ModelError(f"its {name} {list(values)} do not suit the kernel {list(kernel)}")
            columns.append(values)
        if min(kernel) < 1:
            raise ModelError(f"its kernel {list(kernel)} is empty")
        windows = [Window(*row) for row in zip(*columns, strict=True)]
        if self.auto_pad != "explicit":
            for axis, (window, size) in enumerate(zip(windows, sizes, strict=False)):
                if isinstance(size, int):
                    total = max(window.extent - ((size - 1) % window.stride + 1), 0)
                    begin = (total + (self.auto_pad == "same_lower")) // 2
                    windows[axis] = window._replace(begin=begin, end=total - begin)
        return windows

    def _output_sizes(self, windows: Sequence[Window], sizes: Sequence[Dim]) -> Shape:
        result = []
        for window, size in zip(windows, sizes, strict=True):
            room = size - 1
            if self.auto_pad == "explicit":
                room = size + window.begin + window.end - window.extent
                if dims.bounds(room)[1] < 0:
                    raise ShapeError(f"a window of {window.extent} does not fit a size of {size}")
            result.append(dims.as_size(room // window.stride + 1))
        return tuple(result)


def image_dims(x: OutPort, spatial_rank: int) -> Shape:
    if x.shape is not None and x.rank != spatial_rank + 2:
        raise ShapeError(f"it needs an input of rank {spatial_rank + 2}, not {x.rank}")
    return x.shape or tuple(Symbol() for _ in range(spatial_rank + 2))


def flat_index(indices: Sequence[Term], sizes: Sequence[Term], column_major: bool = False) -> Term:
    """From [window, tap] indices on each axis, the index in a whole image: [*windows, *taps]."""
    count = len(indices)
    spread = [
        position.unsqueeze([other for other in range(2 * count) if other % count != axis])
        for axis, position in enumerate(indices)
    ]
    pairs = list(zip(spread, sizes, strict=True))[:: -1 if column_major else 1]
    index = pairs[0][0]
    for position, size in pairs[1:]:
        index = index * size + position
    return index


def require_room(x: Array, shape: Sequence[int]) -> None:
    """Huge pads and strides make an evaluation's scratch space far larger than its result."""
    limits.require_backed(math.prod(shape) * x.itemsize, x.nbytes, "its padded input")


def patches(x: Array, windows: Sequence[Window], fill: float) -> Array:
    """A view of every window position, as [N, C, *positions, *kernel]."""
    pads = [(0, 0), (0, 0), *((window.begin, window.end) for window in windows)]
    require_room(x, [size + sum(pad) for size, pad in zip(x.shape, pads, strict=True)])
    padded = np.pad(x, pads, constant_values=np.asarray(fill, x.dtype))
    extents, axes = [window.extent for window in windows], tuple(range(2, x.ndim))
    view = np.lib.stride_tricks.sliding_window_view(padded, extents, axes)
    steps = [*(window.stride for window in windows), *(window.dilation for window in windows)]
    return view[tuple(slice(None, None, step) for step in (1, 1, *steps))]
