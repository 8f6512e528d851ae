"""Ways of indexing that old opsets lack."""

from functools import partial

import graphport_ops as ops
from graphport import Builder, DType, Op, OutPort
from graphport_onnx.lowerings import lowering
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term

_COMBINE: dict[str, Op] = {
    "sum": ops.Add(),
    "prod": ops.Multiply(),
    "min": ops.Minimum(),
    "max": ops.Maximum(),
}


@lowering("onnx-last-extremes", 12, ops.ArgExtreme)
def last_extremes(b: Builder, op: ops.ArgExtreme, x: OutPort) -> OutPort | None:
    """Before opset 12, find the last extreme as the first one of the reversed data."""
    if not op.last:
        return None
    first = b.add(op.replace(last=False), build.flip(b, x, op.axis))
    return (Term(b, x).size(op.axis) - 1 - first).port


@lowering("onnx-gathered-batches", 12, ops.GatherND)
def gathered_batches(b: Builder, op: ops.GatherND, x: OutPort, indices: OutPort) -> OutPort | None:
    """Before opset 12, give a GatherND the batch's coordinates as indices."""
    if not op.batch_dims or indices.shape is None:
        return None
    given = Term(b, indices).to(DType.i64)
    column = build.vector(b, given.shape(range(indices.rank - 1)).port, 1)
    batches = (
        given.size(axis).count_up().along_axis(axis, indices.rank).apply(ops.Broadcast(), column)
        for axis in range(op.batch_dims)
    )
    coordinates = b.add(ops.Concat(axis=-1), *(term.port for term in (*batches, given)))
    return b.add(ops.GatherND(), x, coordinates)


@lowering("onnx-scattered-reductions", 18, ops.ScatterElements, ops.ScatterND)
def scattered_reductions(
    b: Builder, op: ops.ScatterElements | ops.ScatterND, x: OutPort, *rest: OutPort
) -> OutPort | None:
    """Before opset 16 or 18, sort a scatter's updates and combine those that share a place."""
    if op.reduction == "none" or any(port.shape is None for port in (x, *rest)):
        return None
    data, indices, updates = (Term(b, port) for port in (x, *rest))
    if x.dtype in (DType.boolean, DType.bf16):
        return data.to(DType.f32).apply(op, indices, updates.to(DType.f32)).to(x.dtype).port
    if (coordinates := _coordinates(op, data, indices.to(DType.i64))) is None:
        return None
    # The data becomes a matrix, and each update one of its rows.
    place = Term(b, b.constant(0))
    for axis, coordinate in enumerate(coordinates):
        place = place * data.size(axis) + coordinate
    if not coordinates:
        place = place.apply(ops.Broadcast(), indices.shape(range(indices.port.rank - 1)))
    height = build.count(b, x, range(len(coordinates)))
    width = build.count(b, x, range(len(coordinates), x.rank))
    count = build.count(b, place.port)
    rows, combine = data.reshape(height, width), _COMBINE[op.reduction]
    places, totals = _totals(combine, place.reshape(count), updates.reshape(count, width))
    new = rows.take(places).apply(combine, totals)
    return rows.apply(ops.ScatterND(), places.unsqueeze([1]), new).reshape(data.shape()).port


def _coordinates(op: Op, data: Term, indices: Term) -> list[Term] | None:
    """For each axis that is indexed, where the updates go, counted from its start."""

    def from_start(index: Term, axis: int) -> Term:
        return (index < 0).select(index + data.size(axis), index)

    if isinstance(op, ops.ScatterElements):
        rank = data.port.rank
        return [
            from_start(indices, axis)
            if axis == op.axis % rank
            else indices.size(axis).count_up().along_axis(axis, rank)
            for axis in range(rank)
        ]
    if not isinstance(depth := indices.port.dims[-1], int):
        return None
    return [from_start(indices.take(axis, -1), axis) for axis in range(depth)]


def _totals(combine: Op, places: Term, rows: Term) -> tuple[Term, Term]:
    """Each place once, and its rows combined."""
    b = places.b
    keys, order = b.add_node(ops.TopK(largest=False), places.port, places.size(0).port).out_ports
    carried = [rows.take(order).port, b.constant(1)]
    sums = loop(b, 64, carried, [keys], partial(_double, combine), b.constant(True))[0]
    following = build.slice_axis(b, build.vector(b, keys, -1), 0, 1)
    lasts = (Term(b, keys) != following).apply(ops.NonZero()).take(0)
    return Term(b, keys).take(lasts), Term(b, sums).take(lasts)


def _double(
    combine: Op, b: Builder, iteration: OutPort, sums: OutPort, reach: OutPort, keys: OutPort
) -> list[OutPort]:
    """Each row holds the last `reach` rows of its key combined. Make that twice as many."""
    rows, key = Term(b, sums), Term(b, keys)
    earlier = key.size(0).count_up() - reach
    source = earlier.at_least(0)
    joins = (earlier >= 0) & key.take(source).equals(key)
    joined = joins.unsqueeze([1]).select(rows.take(source).apply(combine, rows), rows)
    return [(joins.to(DType.f32).sum(0) > 0).port, joined.port, (Term(b, reach) * 2).port]
