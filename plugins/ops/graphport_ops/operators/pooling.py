"""Poolings."""

import math
from collections.abc import Sequence

import numpy as np

from graphport import Array, Builder, Dim, DType, OutPort, TensorType
from graphport_ops import build
from graphport_ops.checks import widened
from graphport_ops.operators.convolution import Convolution
from graphport_ops.operators.movement import Pad
from graphport_ops.operators.reductions import ArgMax
from graphport_ops.operators.windowed import Window, Windowed, flat_index, image_dims, patches
from graphport_ops.terms import Term


class Pool(Windowed):
    """Base of poolings."""

    kernel: Sequence[int]
    ceil_mode: bool = False
    """Whether a last window may overhang, provided that it starts before the end padding."""

    def floor_windows(self, sizes: Sequence[Dim] = ()) -> list[Window]:
        """The windows with `ceil_mode` turned into more end padding, which holds at any size."""
        windows = self.windows(self.kernel, sizes)
        if not self.ceil_mode or self.auto_pad != "explicit":
            return windows
        return [w._replace(end=min(w.end + w.stride - 1, w.extent - 1)) for w in windows]

    def infer(self, x: OutPort) -> TensorType:
        batch, channels, *sizes = image_dims(x, len(self.kernel))
        pooled = self._output_sizes(self.floor_windows(), sizes)
        return TensorType(x.dtype, (batch, channels, *pooled))

    def decompose(self, b: Builder, x: OutPort) -> OutPort | None:
        if not self.ceil_mode:
            return None
        return b.add(
            self.replace(ceil_mode=False, pads_end=[w.end for w in self.floor_windows()]), x
        )

    @property
    def _kernel_axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.kernel), 0))


class MaxPool(Pool):
    def evaluate(self, x: Array) -> Array:
        lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
        view = patches(x, self.floor_windows(x.shape[2:]), lowest)
        return np.asarray(view.max(self._kernel_axes))


class MaxPoolWithIndices(Pool):
    """Outputs: the maxima, and where the first of each lies in the flattened input, as i64."""

    column_major: bool = False
    """Whether the first axis of an image counts fastest, rather than the last."""

    def infer(self, x: OutPort) -> list[TensorType]:  # type: ignore[override]
        values = super().infer(x)
        return [values, TensorType(DType.i64, values.shape)]

    @property
    def plain(self) -> MaxPool:
        return MaxPool(**{k: v for k, v in self.attributes.items() if k != "column_major"})

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        y, windows = self.plain.evaluate(x), self.floor_windows(x.shape[2:])
        pixels = np.arange(math.prod(x.shape[2:]))
        pixels = pixels.reshape(x.shape[2:], order="F" if self.column_major else "C")
        planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * pixels.ndim)
        values, places = (
            patches(array, windows, 0).reshape(*y.shape, math.prod(self.kernel))
            for array in (x, planes * pixels.size + pixels + 1)
        )
        wins = ((values == y[..., None]) | (values != values)) & (places > 0)
        return y, np.take_along_axis(places, wins.argmax(-1)[..., None], -1)[..., 0] - 1

    def decompose(self, b: Builder, x: OutPort) -> list[OutPort]:  # type: ignore[override]
        y = b.add(self.plain, x)
        return [y, self._indices(Term(b, x), Term(b, y)).port]

    def _indices(self, x: Term, y: Term) -> Term:
        indices, sizes = [], [x.size(axis) for axis in range(2, 2 + len(self.kernel))]
        for window, size in zip(self.floor_windows(), sizes, strict=True):
            starts = window.starts(size, self.auto_pad)
            # A tap in the padding repeats the nearest one that is not.
            first, last = starts % window.dilation, size - 1 - (size - 1 - starts) % window.dilation
            indices.append((starts + window.taps).at_least(first).at_most(last))
        planes, area = (
            build.count(x.b, x.port, axes) for axes in ([0, 1], range(2, 2 + len(sizes)))
        )
        taps_in_all = math.prod(self.kernel)
        values = x.reshape(planes, area).take(
            flat_index(indices, sizes).reshape(-1, taps_in_all), 1
        )
        best = values.apply(ArgMax(axis=2)) + values.size(1).count_up() * taps_in_all
        within = flat_index(indices, sizes, self.column_major).reshape(-1).take(best)
        return (within + Term(x.b, planes).count_up().unsqueeze([1]) * area).reshape(y.shape())


class AvgPool(Pool):
    count_pads: bool = False
    """Whether padding counts towards the average. The overhang of `ceil_mode` never does."""

    def evaluate(self, x: Array) -> Array:
        windows = self.floor_windows(x.shape[2:])
        totals = patches(widened(x), windows, 0).sum(self._kernel_axes)
        counted = np.ones((1, 1, *x.shape[2:]), totals.dtype)
        if self.count_pads:
            pads = [(w.begin, w.end) for w in self.windows(self.kernel, x.shape[2:])]
            counted = np.pad(counted, [(0, 0), (0, 0), *pads], constant_values=1)
            rows = zip(windows, pads, strict=True)
            windows = [w._replace(begin=0, end=max(w.end - end, 0)) for w, (_, end) in rows]
        counts = patches(counted, windows, 0).sum(self._kernel_axes)
        return np.asarray(totals / counts[tuple(slice(size) for size in totals.shape)])

    def decompose(self, b: Builder, x: OutPort) -> OutPort | None:
        if not self.ceil_mode and max(self.dilations, default=1) > 1:
            return self._as_convolution(Term(b, x)).port
        if not (self.ceil_mode and self.count_pads and self.auto_pad == "explicit"):
            return super().decompose(b, x)
        # Padding counts but the overhang does not, so the padding has to become data.
        given, widest = self.windows(self.kernel), self.floor_windows()
        ends = [min(a.end, c.end) for a, c in zip(given, widest, strict=True)]
        if any(ends) or any(self.pads_begin):
            x = b.add(Pad(), x, [0, 0, *(w.begin for w in given)], [0, 0, *ends])
        overhang = [w.end - end for w, end in zip(widest, ends, strict=True)]
        return b.add(
            self.replace(ceil_mode=False, count_pads=False, pads_begin=(), pads_end=overhang), x
        )

    def _as_convolution(self, x: Term) -> Term:
        """Sum each plane's windows with a kernel of ones, and count them in a plane of ones."""
        b, pixels = x.b, range(2, x.port.rank)
        geometry = ("strides", "dilations", "pads_begin", "pads_end", "auto_pad")
        op = Convolution(**{name: getattr(self, name) for name in geometry})
        ones = np.ones((1, 1, *self.kernel), x.port.dtype.numpy)
        sums = x.reshape(build.count(b, x.port, [0, 1]), 1, x.shape(pixels)).apply(op, ones)
        sums = sums.reshape(x.shape([0, 1]), sums.shape(pixels))
        if self.count_pads:
            return sums / ones.size
        plane = build.full(b, build.vector(b, 1, 1, x.shape(pixels).port), 1, x.port.dtype)
        return sums / b.add(op, plane, ones)
