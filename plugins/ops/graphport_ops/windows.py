"""Window arithmetic for convolutions and poolings, at fixed and at dynamic sizes."""

from collections.abc import Sequence
from typing import Any

from graphport import Builder, OutPort
from graphport_ops import build
from graphport_ops.operators.convolution import ConvolutionTranspose, kernel_of
from graphport_ops.operators.elementwise import Add
from graphport_ops.operators.movement import Slice
from graphport_ops.terms import Term

__all__ = ["convolve_to_size", "same_padding"]


def same_padding(
    kernel: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> dict[str, Any]:
    """SAME as attributes of a `Windowed`: explicit pads, if they suit every input size."""
    totals = [(size - 1) * dilation for size, dilation in zip(kernel, dilations, strict=True)]
    if any(stride > 1 and total for stride, total in zip(strides, totals, strict=True)):
        return {"auto_pad": "same_upper"}
    return {"pads_begin": [n // 2 for n in totals], "pads_end": [(n + 1) // 2 for n in totals]}


def convolve_to_size(
    b: Builder,
    op: ConvolutionTranspose,
    x: OutPort,
    weights: OutPort,
    wanted: Sequence[OutPort],
    centered: bool,
) -> OutPort:
    """A transposed convolution of the wanted sizes, cropped evenly or by its leading pads."""
    windows = op.windows(kernel_of(weights))
    surplus = [
        (Term(b, x).size(axis) - 1) * window.stride + window.extent - size
        for axis, (window, size) in enumerate(zip(windows, wanted, strict=True), 2)
    ]
    starts = [
        extra.at_least(0) / 2 if centered else Term(b, b.constant(window.begin))
        for extra, window in zip(surplus, windows, strict=True)
    ]
    begin = build.vector(b, *(start.port for start in starts))
    before, total = begin.ints(), build.vector(b, *(extra.port for extra in surplus)).ints()
    if before is not None and total is not None:
        after = [extra - start for extra, start in zip(total, before, strict=True)]
        ends, grown = [max(n, 0) for n in after], [max(-n, 0) for n in after]
        return b.add(op.replace(pads_begin=before, pads_end=ends, output_padding=grown), x, weights)
    longest = [window.stride - 1 for window in windows]
    y = b.add(op.replace(pads_begin=(), pads_end=(), output_padding=longest), x, weights)
    end = b.add(Add(), begin, build.vector(b, *wanted))
    return b.add(Slice(), y, begin, end, [1] * len(wanted), list(range(2, y.rank)))
