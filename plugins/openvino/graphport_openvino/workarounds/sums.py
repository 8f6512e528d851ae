"""Products and means that are spelled out with ReduceSum, which can be made exact."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, Decline, DType, Match, OutPort, patterns
from graphport_openvino.lowerings import lowering
from graphport_openvino.workarounds import OLDEST, defect, sample
from graphport_ops import build
from graphport_ops.terms import Term


@defect(
    "multiplies matrices of integers in f32",
    lambda x: x.apply(ops.MatMul(), x),
    np.array([[4099, 2], [3, 4]], np.int32),
)
@defect(
    "rounds the mean of integers",
    lambda x: x.apply(ops.ReduceMean(), [0]),
    np.array([2**24 + 1, 2**24 + 5], np.int32),
)
@lowering(
    "ir-integer-sums",
    patterns.op((ops.MatMul, ops.Einsum, ops.ReduceMean), where=lambda y: y.dtype.is_integer),
)
def integer_sums(b: Builder, match: Match) -> OutPort:
    """Write MatMul, Einsum and ReduceMean of integers with ReduceSum."""
    op, operands = match.root.op, [Term(b, port) for port in match.root.sources]
    if isinstance(op, ops.MatMul):
        return _matrix_product(op, *operands).port
    if isinstance(op, ops.Einsum):
        return _einsum(op, operands).port
    (x, axes), dtype = operands, match.root.out_port().dtype
    summing = ops.ReduceSum(keep_dims=match.root.op_as(ops.Reduce).keep_dims)
    count = x.shape().take(axes.reshape(-1)).apply(ops.ReduceProd(), [0])
    return (x.to(DType.i64).apply(summing, axes) / count.at_least(1)).to(dtype).port


def _matrix_product(op: ops.MatMul, x: Term, y: Term) -> Term:
    def turned(matrix: Term, wanted: bool) -> Term:
        last = matrix.port.rank - 1
        return matrix.transpose(*range(last - 1), last, last - 1) if wanted and last else matrix

    x, y = turned(x, op.transpose_a), turned(y, not op.transpose_b)
    if x.port.rank > 1 and y.port.rank > 1:
        x, y = x.unsqueeze([-2]), y.unsqueeze([-3])
    return (x * y).sum(-1)


def _einsum(op: ops.Einsum, operands: list[Term]) -> Term:
    inputs, output = op.explicit([x.port.rank for x in operands]).split("->")
    letters = list(dict.fromkeys(output + inputs.replace(",", "")))
    product = None
    for x, labels in zip(operands, inputs.split(","), strict=True):
        # With an index for each axis, one Gather transposes, takes diagonals and adds axes.
        place = Term(x.b, x.b.constant(np.zeros([1] * len(letters), np.int64)))
        for axis, label in enumerate(labels):
            index = x.size(axis).count_up().along_axis(letters.index(label), len(letters))
            place = place * x.size(axis) + index
        factor = Term(x.b, build.as_vector(x.b, x.port)).take(place)
        product = factor if product is None else product * factor
    assert product is not None
    return product.apply(ops.ReduceSum(), list(range(len(output), len(letters))))


@defect(
    "cannot load an Einsum that takes a diagonal or a scalar",
    lambda x: x.apply(ops.Einsum(equation="ii->i")),
    sample(3, 3),
    seen_in=[OLDEST],
)
@lowering("ir-einsum-diagonals", patterns.op(ops.Einsum))
def einsum_diagonals(b: Builder, match: Match) -> OutPort:
    """Write an Einsum with a diagonal or a scalar as Gathers, products and a sum."""
    op, operands = match.root.op_as(ops.Einsum), match.root.sources
    inputs = op.explicit([x.rank for x in operands]).split("->")[0].split(",")
    if all(0 < len(labels) == len(set(labels)) for labels in inputs):
        raise Decline("each operand has axes, and names each of them differently")
    return _einsum(op, [Term(b, x) for x in operands]).port
