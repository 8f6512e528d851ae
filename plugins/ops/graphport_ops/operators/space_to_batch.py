"""Moving blocks of space into the batch and back. Tensors are [N, *spatial, *rest]."""

import math
from collections.abc import Sequence

from graphport import Builder, Dim, ModelError, Op, OutPort, ShapeError, Symbol, TensorType
from graphport_ops import build
from graphport_ops.checks import checked_size, current_dims
from graphport_ops.operators.elementwise import Divide, Multiply, Subtract
from graphport_ops.operators.movement import Pad, Slice
from graphport_ops.operators.shaping import Transpose


class _Blocks(Op):
    block: Sequence[int]
    """The size of a block on each spatial axis."""

    def _margins(self, x: OutPort, begin: OutPort, end: OutPort) -> list[Dim]:
        """What is padded or cropped on each spatial axis, in all."""
        if not self.block or min(self.block) < 1:
            raise ModelError(f"its block sizes {list(self.block)} must be at least 1")
        if x.rank <= len(self.block):
            raise ShapeError(f"it needs an input of rank {len(self.block) + 1} or more")
        before, after = (current_dims(p) or [Symbol() for _ in self.block] for p in (begin, end))
        if not len(before) == len(after) == len(self.block):
            raise ModelError(f"it has margins for {len(before)} axes, not {len(self.block)}")
        return [a + b for a, b in zip(before, after, strict=True)]

    def _rest(self, b: Builder, x: OutPort) -> OutPort:
        return build.shape(b, x, range(len(self.block) + 1, x.rank))

    def _to_batch(self, rank: int) -> list[int]:
        """The order that takes [N, size, block, size, block, ...] to [*blocks, N, *sizes, ...]."""
        split = 2 * len(self.block) + 1
        return [*range(2, split, 2), 0, *range(1, split, 2), *range(split, rank)]


def _exact_quotient(size: Dim, divisor: int) -> Dim:
    if isinstance(size, int) and size % divisor:
        raise ShapeError(f"the size {size} is not a multiple of {divisor}")
    return checked_size(size // divisor)


class SpaceToBatch(_Blocks):
    """Inputs: data, and the zeros to add before and after each spatial axis."""

    def infer(self, x: OutPort, begin: OutPort, end: OutPort) -> TensorType:
        rows = zip(self._margins(x, begin, end), x.dims[1:], self.block, strict=False)
        sizes = [_exact_quotient(size + margin, block) for margin, size, block in rows]
        batch = x.dims[0] * math.prod(self.block)
        return TensorType(x.dtype, (batch, *sizes, *x.dims[len(sizes) + 1 :]))

    def decompose(self, b: Builder, x: OutPort, begin: OutPort, end: OutPort) -> OutPort:
        unpadded = [0] * (x.rank - len(self.block) - 1)
        padded = b.add(Pad(), x, *(build.vector(b, 0, pads, *unpadded) for pads in (begin, end)))
        batch, rest = build.size(b, x, 0), self._rest(b, x)
        sizes = [b.add(Divide(), build.size(b, padded, i), n) for i, n in enumerate(self.block, 1)]
        pairs = [item for pair in zip(sizes, self.block, strict=True) for item in pair]
        apart = build.reshape(b, padded, batch, *pairs, rest)
        moved = b.add(Transpose(order=self._to_batch(apart.rank)), apart)
        return build.reshape(
            b, moved, b.add(Multiply(), batch, math.prod(self.block)), *sizes, rest
        )


class BatchToSpace(_Blocks):
    """The inverse of SpaceToBatch. Inputs: data, and what to crop before and after."""

    def infer(self, x: OutPort, begin: OutPort, end: OutPort) -> TensorType:
        rows = zip(self._margins(x, begin, end), x.dims[1:], self.block, strict=False)
        sizes = [checked_size(size * block - margin) for margin, size, block in rows]
        batch = _exact_quotient(x.dims[0], math.prod(self.block))
        return TensorType(x.dtype, (batch, *sizes, *x.dims[len(sizes) + 1 :]))

    def decompose(self, b: Builder, x: OutPort, begin: OutPort, end: OutPort) -> OutPort:
        axes = list(range(1, len(self.block) + 1))
        batch = b.add(Divide(), build.size(b, x, 0), math.prod(self.block))
        sizes, rest = build.shape(b, x, axes), self._rest(b, x)
        apart = build.reshape(b, x, *self.block, batch, sizes, rest)
        order = self._to_batch(apart.rank)
        moved = b.add(Transpose(order=[order.index(axis) for axis in range(apart.rank)]), apart)
        grown = b.add(Multiply(), sizes, list(self.block))
        whole = build.reshape(b, moved, batch, grown, rest)
        return b.add(Slice(), whole, begin, b.add(Subtract(), grown, end), [1] * len(axes), axes)
