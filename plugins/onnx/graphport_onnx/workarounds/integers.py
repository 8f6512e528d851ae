"""Integer arithmetic that onnxruntime does in f64, which rounds and saturates."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Op, OutPort, dims
from graphport_onnx.workarounds import BOTH, NEW, OLD, defect, lowering
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example

_EXACT_IN_F64 = 2**53
_LARGE = 2**60 + 1
_MOST_ELEMENTS = 2**31


def _magnitude(x: OutPort) -> float:
    """A bound on the absolute values of integers."""
    if x.dtype is DType.boolean:
        return 1
    own = max(map(abs, x.dtype.limits))
    if isinstance(x.node.op, ops.Convert):
        source = x.node.sources[0]
        if not source.dtype.is_float and (source.dtype.is_unsigned or not x.dtype.is_unsigned):
            return min(own, _magnitude(source) if source.dtype.bits < x.dtype.bits else own)
    return own


def _holds_sizes(x: OutPort) -> bool:
    """Whether its values follow from shapes, so that they and their product are small."""
    pending, seen = [x], {x}
    while pending:
        node = (port := pending.pop()).node
        if not node.op.reads_shape and port.constant is None:
            if port.elements is None or not node.sources or node.op.bodies:
                return False
            pending += set(node.sources) - seen
            seen.update(node.sources)
    return True


@lowering(
    "onnx-integer-reductions",
    [ops.ReduceSum, ops.ReduceProd, ops.ReduceMean],
    defect(
        NEW,
        "rounds and saturates the sums and products of integers",
        Example(lambda x: [x.sum(0), x.apply(ops.ReduceProd(), [0])], [_LARGE, 3]),
    ),
    defect(
        NEW,
        "rounds the mean of i64",
        Example(lambda x: x.apply(ops.ReduceMean(), [0]), [_LARGE, _LARGE + 4]),
    ),
)
def integer_reductions(b: Builder, op: ops.Reduce, x: OutPort, axes: OutPort) -> OutPort | None:
    """Sum and multiply large integers with CumSum or a scatter, which compute in their own type."""
    if not x.dtype.is_integer or _holds_sizes(x):
        return None
    data, wide = Term(b, x), DType.u64 if x.dtype is DType.u64 else DType.i64
    if isinstance(op, ops.ReduceMean):
        total = data.to(wide).apply(ops.ReduceSum(keep_dims=op.keep_dims), axes)
        count = Term(b, build.count(b, x)) / Term(b, build.count(b, total.port)).at_least(1)
        return (total / count.at_least(1).to(wide)).to(x.dtype).port
    terms = (
        min(dims.bounds(dims.product(x.shape))[1], _MOST_ELEMENTS) if x.shape else _MOST_ELEMENTS
    )
    if isinstance(op, ops.ReduceSum) and _magnitude(x) * terms <= _EXACT_IN_F64:
        return None if x.dtype is DType.i64 else data.to(DType.i64).apply(op, axes).to(x.dtype).port
    listed = axes.ints()
    if isinstance(op, ops.ReduceSum) and listed is not None and x.shape is not None:
        return _by_running_sums(data.to(DType.i64), op, listed).to(x.dtype).port
    # Only the shapes of these reductions are read.
    blank = Term(b, build.full(b, data.shape().port, 0, DType.f32))
    kept = blank.apply(ops.ReduceSum(keep_dims=True), axes)
    count = Term(b, build.count(b, kept.port))
    places = count.count_up().reshape(kept.shape()).apply(ops.Broadcast(), data.shape())
    multiplies = isinstance(op, ops.ReduceProd)
    start = Term(b, build.full(b, count.reshape(1).port, int(multiplies), x.dtype))
    scatter = ops.ScatterElements(reduction="prod" if multiplies else "sum")
    flat = start.apply(scatter, places.reshape(-1), data.reshape(-1))
    shape = blank.apply(ops.ReduceSum(keep_dims=op.keep_dims), axes).shape()
    return flat.apply(ops.Reshape(), shape).port


def _by_running_sums(x: Term, op: ops.Reduce, axes: list[int]) -> Term:
    rank = x.port.rank
    for axis in sorted((axis % rank for axis in axes), reverse=True):
        margin = [int(other == axis) for other in range(x.port.rank)]  # The axis may be empty.
        sums = x.apply(ops.Pad(), margin, [0] * len(margin)).apply(ops.CumSum(), axis)
        x = sums.take([-1] if op.keep_dims else -1, axis)
    return x


@lowering(
    "onnx-integer-powers",
    [ops.Power],
    defect(
        BOTH,
        "rounds the powers of integers",
        Example(lambda x, y: x.apply(ops.Power(), y), [3, 7], [39, 22]),
    ),
)
def integer_powers(b: Builder, op: Op, x: OutPort, y: OutPort) -> OutPort | None:
    """Take the powers of integers by repeated squaring."""
    if not x.dtype.is_integer:
        return None
    base, exponent = Term(b, x), Term(b, y)
    if y.shape == () and (known := y.ints()) and known[0] > 0:
        power = base
        for digit in f"{known[0]:b}"[1:]:
            power = power * power * base if digit == "1" else power * power
        return power.port
    ones = base * exponent * 0 + 1
    carried = [ones.port, x, y]
    power = Term(b, loop(b, x.dtype.bits, carried, [], _square)[0])
    vanishes = (exponent < 0) & ((base > 1) | (base.at_most(0) + 1 < 0))
    return vanishes.select(0, power).port


def _square(b: Builder, iteration: OutPort, *carried: OutPort) -> list[OutPort]:
    power, base, exponent = (Term(b, port) for port in carried)
    odd = exponent.apply(ops.BitwiseAnd(), 1)
    steps = (odd.equals(1).select(power * base, power), base * base, (exponent - odd) / 2)
    return [term.port for term in steps]


@lowering(
    "onnx-integer-remainders",
    [ops.Mod],
    defect(
        OLD,
        "rounds a 64-bit dividend before it takes a remainder with its sign",
        Example(lambda x: x.apply(ops.Mod(), 10), np.array([_LARGE, -_LARGE])),
    ),
)
def integer_remainders(b: Builder, op: Op, x: OutPort, y: OutPort) -> OutPort | None:
    """Take the remainders of 64-bit integers from their quotients."""
    dividend = Term(b, x)
    if x.dtype is DType.u64:
        return (dividend % y).port
    return (dividend - dividend / y * y).port if x.dtype is DType.i64 else None
