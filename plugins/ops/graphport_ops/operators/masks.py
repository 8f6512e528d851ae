"""Operators that choose elements by their positions."""

import numpy as np

from graphport import Array, Builder, DType, ModelError, Op, OutPort, ShapeError, TensorType, dims
from graphport_ops.checks import normalize_axis, require_integer, with_dim
from graphport_ops.formulas import diagonal_offsets, reverse_sequence
from graphport_ops.terms import Term


class Trilu(Op):
    """Keep a triangle of each matrix, and give 0 elsewhere.

    Inputs: data, and a scalar that says how far above the main diagonal the triangle's edge lies.
    """

    upper: bool = True

    def infer(self, x: OutPort, diagonal: OutPort) -> TensorType:
        require_integer(diagonal, "diagonals")
        if x.shape is not None and x.rank < 2:
            raise ShapeError(f"it needs a matrix, not {x.type}")
        return x.type

    def evaluate(self, x: Array, diagonal: Array) -> Array:
        offsets = np.arange(x.shape[-1]) - np.arange(x.shape[-2])[:, None]
        kept = offsets >= diagonal if self.upper else offsets <= diagonal
        return np.where(kept, x, np.zeros((), x.dtype))

    def decompose(self, b: Builder, x: OutPort, diagonal: OutPort) -> OutPort:
        offsets, edge = diagonal_offsets(Term(b, x)), Term(b, diagonal).to(DType.i64)
        return (offsets >= edge if self.upper else offsets <= edge).select(x, 0).port


class ReverseSequence(Op):
    """Reverse the first time steps of each item. Inputs: data, and how many for each item."""

    batch_axis: int
    time_axis: int

    def infer(self, x: OutPort, lengths: OutPort) -> TensorType:
        require_integer(lengths, "lengths")
        axis = normalize_axis(self.batch_axis, x.rank)
        if axis == normalize_axis(self.time_axis, x.rank):
            raise ModelError("its batch and its time are on the same axis")
        batch = dims.broadcast(x.dims[axis], lengths.dims[0]) if lengths.rank == 1 else None
        if batch is None:
            raise ShapeError(f"the lengths {lengths.type} do not suit a batch of {x.dims[axis]}")
        known = batch if isinstance(batch, int) else x.dims[axis]
        return TensorType(x.dtype, with_dim(x.dims, axis, known))

    def evaluate(self, x: Array, lengths: Array) -> Array:
        y = x.copy()
        items = np.moveaxis(y, (self.batch_axis, self.time_axis), (0, 1))
        for item, length in zip(items, np.broadcast_to(lengths, len(items)), strict=True):
            item[:length] = item[:length][::-1].copy()
        return y

    def decompose(self, b: Builder, x: OutPort, lengths: OutPort) -> OutPort:
        return reverse_sequence(Term(b, x), Term(b, lengths), self.batch_axis, self.time_axis).port
