"""Adding up the blocks of an image."""

import math
from collections.abc import Sequence

import numpy as np

from graphport import Array, Builder, Op, OutPort, ShapeError, TensorType, dims
from graphport_ops import build
from graphport_ops.checks import as_ints, checked_size, current_dims, length_of, widened
from graphport_ops.operators.indexing import ScatterElements
from graphport_ops.operators.movement import Slice
from graphport_ops.operators.reductions import ReduceProd
from graphport_ops.operators.shaping import Broadcast
from graphport_ops.operators.windowed import Window, Windowed, flat_index, require_room
from graphport_ops.terms import Term


class Col2Im(Op):
    """Add sliding blocks into [N,C,...]. Empty attributes mean 1, or no padding.

    Inputs: the blocks as [N, C * taps, blocks], the sizes of the image, and those of a block.
    """

    strides: Sequence[int] = ()
    dilations: Sequence[int] = ()
    pads_begin: Sequence[int] = ()
    pads_end: Sequence[int] = ()

    def windows(self, block: Sequence[int]) -> list[Window]:
        return Windowed(**self.attributes).windows(block)

    def infer(self, columns: OutPort, image_shape: OutPort, block_shape: OutPort) -> TensorType:
        count = len(self.windows([1] * length_of(image_shape, "image's axes")))
        if columns.rank != 3 or length_of(block_shape, "block's axes") != count:
            raise ShapeError("it needs blocks of rank 3, and as many sizes for them as the image")
        image, block = (
            [checked_size(size) for size in current_dims(port) or ()]
            for port in (image_shape, block_shape)
        )
        if 0 in block:
            raise ShapeError("its blocks are empty")
        channels = dims.as_size(columns.dims[1] // dims.product(block))
        return TensorType(columns.dtype, (columns.dims[0], channels, *image))

    def evaluate(self, columns: Array, image_shape: Array, block_shape: Array) -> Array:
        sizes, block = as_ints(image_shape), as_ints(block_shape)
        windows = self.windows(block)
        padded = [size + w.begin + w.end for size, w in zip(sizes, windows, strict=True)]
        counts = [
            (size - w.extent) // w.stride + 1 for size, w in zip(padded, windows, strict=True)
        ]
        planes = len(columns), columns.shape[1] // math.prod(block)
        require_room(columns, [*planes, *padded])
        blocks = widened(columns).reshape(*planes, *block, *counts)
        image = np.zeros((*planes, *padded), blocks.dtype)
        for tap in np.ndindex(*block):
            rows = zip(tap, counts, windows, strict=True)
            spots = (
                slice(i * w.dilation, i * w.dilation + n * w.stride, w.stride) for i, n, w in rows
            )
            image[:, :, *spots] += blocks[:, :, *tap]
        inside = (slice(w.begin, w.begin + size) for size, w in zip(sizes, windows, strict=True))
        return np.asarray(image[:, :, *inside])

    def decompose(
        self, b: Builder, columns: OutPort, image_shape: OutPort, block_shape: OutPort
    ) -> OutPort:
        count = length_of(image_shape, "image's axes")
        windows = self.windows([1] * count)
        indices, padded = [], []
        for axis, w in enumerate(windows):
            size, block = (Term(b, port).take(axis) for port in (image_shape, block_shape))
            padded.append(size + (w.begin + w.end))
            blocks = (padded[-1] - (block - 1) * w.dilation - 1) / w.stride + 1
            indices.append(
                block.count_up().unsqueeze([1]) * w.dilation + blocks.count_up() * w.stride
            )
        x, index = Term(b, columns), flat_index(indices, padded).reshape(1, -1)
        channels = x.size(1) / b.add(ReduceProd(), block_shape, [0])
        rows = x.reshape(x.size(0) * channels, index.size(1))
        sizes = build.vector(b, *(size.port for size in padded))
        area = b.add(ReduceProd(), sizes, [0])
        zeros = Term(b, build.full(b, build.vector(b, rows.size(0).port, area), 0, columns.dtype))
        add = ScatterElements(axis=1, reduction="sum")
        image = zeros.apply(add, index.apply(Broadcast(), rows.shape()), rows)
        starts = Term(b, b.constant([w.begin for w in windows]))
        bounds = (starts, starts + image_shape, [1] * count, list(range(2, 2 + count)))
        return image.reshape(x.size(0), channels, sizes).apply(Slice(), *bounds).port
