"""Einsum and Fourier transforms, as products of matrices."""

import math

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, OutPort
from graphport_onnx.lowerings import lowering
from graphport_ops import build
from graphport_ops.terms import Term

_LONGEST_MATRIX = 512
"""A longer Fourier transform is taken in two stages, if its length has factors."""


@lowering("onnx-einsum", 12, ops.Einsum)
def einsum(b: Builder, op: ops.Einsum, *operands: OutPort) -> OutPort:
    """Before opset 12, write Einsum with MatMul."""
    terms, output = op.spelled_out([x.rank for x in operands])
    factors = [_diagonals(Term(b, x), term) for x, term in zip(operands, terms, strict=True)]
    while len(factors) > 1:
        first, second, *rest = factors
        factors = [_contract(first, second, output + "".join(term for _, term in rest)), *rest]
    return _arranged(*_summed(*factors[0], output), output).port


def _arranged(x: Term, letters: str, order: str) -> Term:
    return x if letters == order else x.transpose(*map(letters.index, order))


def _summed(x: Term, letters: str, needed: str) -> tuple[Term, str]:
    axes = [axis for axis, letter in enumerate(letters) if letter not in needed]
    return x.apply(ops.ReduceSum(), axes) if axes else x, _among(letters, needed)


def _among(letters: str, others: str) -> str:
    return "".join(letter for letter in letters if letter in others)


def _diagonals(x: Term, letters: str) -> tuple[Term, str]:
    """Without repeated letters."""
    while twice := next((c for c in letters if letters.count(c) > 1), None):
        pair = [axis for axis, letter in enumerate(letters) if letter == twice][:2]
        rest = [axis for axis in range(len(letters)) if axis not in pair]
        index = x.size(pair[0]).count_up().unsqueeze([1]).apply(ops.Tile(), [1, 2])
        x = x.transpose(*pair, *rest).apply(ops.GatherND(), index)
        letters = twice + "".join(letters[axis] for axis in rest)
    return x, letters


def _contract(first: tuple[Term, str], second: tuple[Term, str], needed: str) -> tuple[Term, str]:
    """The product of two operands, summed over the letters that nothing else needs."""
    (x, left), (y, right) = _summed(*first, needed + second[1]), _summed(*second, needed + first[1])
    batch = _among(_among(left, right), needed)
    inner = "".join(c for c in _among(left, right) if c not in needed)
    rows, columns = ("".join(c for c in term if c not in batch + inner) for term in (left, right))
    x, y = _arranged(x, left, batch + rows + inner), _arranged(y, right, batch + inner + columns)
    b, n = x.b, len(batch)
    row_axes, column_axes = range(n, n + len(rows)), range(n + len(inner), y.port.rank)
    x_inner, y_inner = range(row_axes.stop, x.port.rank), range(n, column_axes.start)
    if [x.port.dims[i] for i in x_inner] != [y.port.dims[i] for i in y_inner]:
        # A letter may have the size 1 in one operand, and MatMul broadcasts only the batch.
        x, y = (
            x.apply(ops.Broadcast(), y.shape(y_inner)),
            y.apply(ops.Broadcast(), build.vector(b, x.shape(x_inner).port, *[1] * len(columns))),
        )

    def matrices(data: Term, down: range, across: range) -> Term:
        if len(down) == len(across) == 1:
            return data
        counts = (build.count(b, data.port, axes) for axes in (down, across))
        return data.reshape(data.shape(range(n)), *counts)

    z = matrices(x, row_axes, x_inner).apply(ops.MatMul(), matrices(y, y_inner, column_axes))
    if not len(rows) == len(columns) == 1:
        z = z.reshape(z.shape(range(n)), x.shape(row_axes), y.shape(column_axes))
    return z, batch + rows + columns


@lowering("onnx-fourier-matrices", 17, ops.DFT, ops.RealDFT)
def fourier_matrices(b: Builder, op: ops.DFT | ops.RealDFT, x: OutPort) -> OutPort:
    """Before opset 17, write a Fourier transform as a product with a matrix."""
    real = isinstance(op, ops.RealDFT)
    last, inverse = x.rank - 2 + real, isinstance(op, ops.DFT) and op.inverse
    signal = Term(b, build.move_axis(b, x, op.axis, last)).widened()
    length = None if b.graph.resizable else x.dims[op.axis]
    if isinstance(length, int) and length > _LONGEST_MATRIX and (rows := _factor(length)) > 1:
        y = _in_stages(signal.unsqueeze([-1]) * [1, 0] if real else signal, length, rows, inverse)
        if real:
            y = Term(b, build.slice_axis(b, y.port, last, 0, length // 2 + 1))
    else:
        y = _at_once(signal, last, real, inverse)
    return build.move_axis(b, y.to(x.dtype).port, last, op.axis)


def _factor(length: int) -> int:
    return max(n for n in range(1, math.isqrt(length) + 1) if length % n == 0)


def _at_once(x: Term, axis: int, real: bool, inverse: bool) -> Term:
    b, size, dtype = x.b, x.size(axis), x.port.dtype
    count = size / 2 + 1 if real else size
    turns = size.count_up().to(DType.f64) / size.to(DType.f64)
    angles = turns * (2 * math.pi if inverse else -2 * math.pi)
    roots = (angles.unsqueeze([1]) + np.array([math.pi / 2, 0])).apply(ops.Sin())
    roots = (roots / size.to(DType.f64) if inverse else roots).to(dtype)
    matrix = roots.take(size.count_up().unsqueeze([1]) * count.count_up() % size)
    if not real:
        matrix = Term(b, build.stack(b, [matrix.port, _times_i(matrix).port], 1))
    width, outer = size if real else size * 2, x.shape(range(axis))
    rows = x.reshape(build.count(b, x.port, range(axis)), width)
    return rows.apply(ops.MatMul(), matrix.reshape(width, count * 2)).reshape(outer, count, 2)


def _times_i(pairs: Term) -> Term:
    return pairs.take([1, 0], -1) * [-1, 1]


def _in_stages(x: Term, length: int, rows: int, inverse: bool) -> Term:
    """Cooley and Tukey's step: the signal as a matrix, transformed down and then across."""
    axis, columns = x.port.rank - 2, length // rows
    outer = x.shape(range(axis))
    y = x.reshape(outer, rows, columns, 2).apply(ops.DFT(axis=axis, inverse=inverse))
    angles = np.outer(range(rows), range(columns))[..., None] * (2 * np.pi / length)
    cosines, sines = np.cos(angles), np.sin(angles if inverse else -angles)
    y = y * cosines.astype(x.port.dtype.numpy) + _times_i(y) * sines.astype(x.port.dtype.numpy)
    y = y.apply(ops.DFT(axis=axis + 1, inverse=inverse))
    return y.transpose(*range(axis), axis + 1, axis, axis + 2).reshape(outer, length, 2)
