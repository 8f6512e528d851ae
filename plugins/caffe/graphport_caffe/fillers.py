"""Convolution weights that a prototxt defines itself, and that a caffemodel may therefore lack."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from graphport import Array, Dim, DType, Tensor
from graphport.text_format import Message

MAX_ELEMENTS = 1 << 26


def filled(
    shapes: Sequence[Sequence[Dim]], weights: Message | None, bias: Message | None, frozen: bool
) -> list[Tensor]:
    """The weights and the bias, or nothing if their fillers only give training a start."""
    fillers = [weights or Message(), bias or Message()][: len(shapes)]
    kinds = [filler.one("type", "constant") for filler in fillers]
    sizes = [[size for size in shape if isinstance(size, int)] for shape in shapes]
    if len(sizes[0]) != 4 or len(shapes[0]) != 4 or math.prod(sizes[0]) > MAX_ELEMENTS:
        return []
    meant = kinds[0] in ("bilinear", "diagonal") or (kinds[0] == "constant" and frozen and weights)
    if not meant or kinds[1:] not in ([], ["constant"]):
        return []
    return [
        Tensor.computed(DType.f32, shape, partial(_FILLERS[kind], shape, filler))
        for kind, shape, filler in zip(kinds, sizes, fillers, strict=True)
    ]


def _constant(shape: Sequence[int], filler: Message) -> Array:
    return np.full(shape, filler.get("value", [0])[-1], np.float32)


def _bilinear(shape: Sequence[int], filler: Message) -> Array:
    def ramp(size: int) -> Array:
        factor = (size + 1) // 2
        center = (2 * factor - 1 - factor % 2) / (2 * factor)
        return np.asarray(1 - np.abs(np.arange(size) / factor - center))

    return np.broadcast_to(np.outer(ramp(shape[2]), ramp(shape[3])), shape)


def _diagonal(shape: Sequence[int], filler: Message) -> Array:
    """FlowNet's: each output is its own input, averaged over the kernel and scaled."""
    matrix = np.eye(shape[0], shape[1]) / (shape[2] * shape[3])
    factors = filler.get("diag_val", [])[: shape[0]]
    matrix[: len(factors)] *= np.reshape(factors, (-1, 1))
    return np.broadcast_to(matrix[:, :, None, None], shape)


_FILLERS = {"constant": _constant, "bilinear": _bilinear, "diagonal": _diagonal}
