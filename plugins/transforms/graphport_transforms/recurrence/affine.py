"""What goes into a gate, as a sum of products with constant matrices, however it is spelled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import graphport_ops as ops
from graphport import Array, Decline, DType, OutPort, Tensor

_MAX_DEPTH = 8


class Block(NamedTuple):
    """Some rows and columns of a matrix that is applied from the right."""

    stored: Tensor
    is_transposed: bool
    rows: range
    columns: range

    def of(self, stored: Array) -> Array:
        matrix = stored.T if self.is_transposed else stored
        return matrix[self.rows.start : self.rows.stop, self.columns.start : self.columns.stop]


class Affine(NamedTuple):
    """The sum of each port times its block, the `others` as they are, and the bias."""

    products: dict[OutPort, Block]
    others: list[OutPort]
    bias: Array

    def plus(self, other: Affine) -> Affine:
        if not self.products.keys().isdisjoint(other.products):
            raise Decline("a gate has two products with one value")
        return Affine(
            self.products | other.products, self.others + other.others, self.bias + other.bias
        )


class Columns(NamedTuple):
    """Neighbouring columns of a matrix of f32."""

    port: OutPort
    indices: range

    @staticmethod
    def of(port: OutPort) -> Columns:
        return Columns(port, range(width(port))).traced()

    def within(self, port: OutPort) -> Columns:
        """The same columns of an operand."""
        if width(port) != width(self.port):
            raise Decline("a gate is broadcast along the units")
        return Columns(port, self.indices).traced()

    def traced(self) -> Columns:
        """The same values, before any Split or Slice."""
        port, indices = self
        while (part := _part(port)) is not None:
            port, indices = port.node.sources[0], part[indices.start : indices.stop]
        return Columns(port, indices)


def width(port: OutPort) -> int:
    if port.dtype is not DType.f32 or port.shape is None or port.rank != 2:
        raise Decline("it does not compute with matrices of f32")
    if not isinstance(size := port.dims[1], int) or not size:
        raise Decline("its number of units is not fixed")
    return size


def _part(port: OutPort) -> range | None:
    """The columns of its input that a Split or a Slice gives."""
    op, sources = port.node.op, port.node.sources
    if isinstance(op, ops.Split) and op.axis in (1, -1):
        before = [part.dims[1] for part in port.node.out_ports[: port.index]]
        start = sum(before)
        return range(start, start + width(port)) if isinstance(start, int) else None
    if isinstance(op, ops.Slice):
        starts, stops, steps, axes = (control.ints() for control in sources[1:])
        if starts and stops and steps == [1] and axes in ([1], [-1]):
            return range(width(sources[0]))[starts[0] : stops[0]]
    return None


def affine(columns: Columns, depth: int = 0) -> Affine:
    port, indices = columns
    op, sources = port.node.op, port.node.sources
    total = Affine({}, [], np.zeros(len(indices), np.float32))
    if depth > _MAX_DEPTH:
        raise Decline("a gate has too many terms")
    if isinstance(op, ops.Add):
        terms = sources
    elif isinstance(op, ops.MatMul | ops.Gemm) and not op.transpose_a:
        if isinstance(op, ops.Gemm) and (op.alpha, op.beta) != (1, 1):
            raise Decline("a product is scaled")
        total.products.update(_blocks(sources[0], sources[1], op.transpose_b, indices))
        terms = sources[2:]
    elif len(indices) == width(port):
        return total._replace(others=[port])
    else:
        raise Decline("a gate has a term that is no product with weights")
    for term in terms:
        if term.constant is None:
            total = total.plus(affine(columns.within(term), depth + 1))
        elif term.rank < 2 or term.dims[0] == 1:
            row = np.broadcast_to(term.constant.array(), (1, width(port)))[0]
            total = total._replace(bias=total.bias + row[indices.start : indices.stop])
        else:
            raise Decline("a bias differs along the batch")
    return total


def _blocks(
    x: OutPort, weights: OutPort, is_transposed: bool, columns: range
) -> dict[OutPort, Block]:
    """Values that are joined for one product each have their rows of the weights."""
    if weights.constant is None or weights.rank != 2:
        raise Decline("its weights are not constant matrices of f32")
    is_joined = isinstance(x.node.op, ops.Concat) and x.node.op.axis in (1, -1)
    blocks, start = {}, 0
    for part in x.node.sources if is_joined else [x]:
        if part in blocks:
            raise Decline("a gate has two products with one value")
        rows = range(start, start := start + width(part))
        blocks[part] = Block(weights.constant, is_transposed, rows, columns)
    return blocks


def stacked(blocks: Sequence[Block]) -> Tensor:
    """The weights of a recurrent operator, [1, gates * units, inputs]."""

    def join(*arrays: Array) -> Array:
        parts = [block.of(array).T for block, array in zip(blocks, arrays, strict=True)]
        return np.ascontiguousarray(np.concatenate(parts)[None])

    shape = 1, sum(len(block.columns) for block in blocks), len(blocks[0].rows)
    return Tensor.computed(DType.f32, shape, join, *(block.stored for block in blocks))
