"""Building the recurrent operator that stands for a loop, and the loop's outputs from it."""

from collections.abc import Sequence
from functools import partial, reduce

import graphport_ops as ops
from graphport import Builder, DType, OutPort, dims
from graphport_ops import build
from graphport_ops.branches import branch
from graphport_ops.terms import Term
from graphport_transforms.recurrence.cells import Cell
from graphport_transforms.recurrence.masking import Compaction
from graphport_transforms.recurrence.results import Result
from graphport_transforms.recurrence.stepping import Stepping


def fused(b: Builder, loop: Stepping, cell: Cell, results: Sequence[Result]) -> list[OutPort]:
    inputs = _inputs(b, loop, cell, [result.zeros for result in results if result.zeros])
    x = Term(b, inputs[0])
    # Without steps or items, runtimes give wrong states or abort.
    if not (b.graph.resizable or any(dims.may_equal(size, 0) for size in x.port.dims[:2])):
        return _run(cell, results, b, *inputs)
    bodies = (partial(function, cell, results) for function in (_run, _idle))
    return branch(b, (x.size(0) * x.size(1) > 0).port, inputs, *bodies)


def _inputs(b: Builder, loop: Stepping, cell: Cell, zeros: list[OutPort]) -> list[OutPort]:
    """The data, the initial states and any mask. Sizes not known to agree are made to."""
    rows = [loop.sequence_of(row) for row in (cell.row, cell.mask) if row]
    x, *mask = (_first_steps(b, port, loop.trips) for port in rows if port)
    ports = [x, *(loop.carried[state].initial for state in cell.states), *mask]
    if len({port.dims[-2] for port in ports + zeros}) == 1 and not b.graph.resizable:
        return ports
    # The loop would broadcast a batch of 1.
    sizes = [Term(b, port).shape([port.rank - 2]) for port in dict.fromkeys(ports + zeros)]
    batch = reduce(lambda size, other: size.equals(1).select(other, size), sizes)
    return [b.add(ops.Broadcast(), port, build.vector(b, batch.port, 1)) for port in ports]


def _first_steps(b: Builder, rows: OutPort, trips: OutPort) -> OutPort:
    is_whole = trips.elements is not None and trips.elements.item() == rows.dims[0]
    return rows if is_whole and not b.graph.resizable else build.slice_axis(b, rows, 0, 0, trips)


def _run(cell: Cell, results: Sequence[Result], b: Builder, *inputs: OutPort) -> list[OutPort]:
    x, *initial = (Term(b, port) for port in inputs)
    if cell.mask:
        return _run_masked(cell, results, x, initial[:-1], initial[-1])
    every, *last = _apply(cell, x, initial)
    return [_formed(each, every if each.form == "rows" else last[each.state]) for each in results]


def _run_masked(
    cell: Cell, results: Sequence[Result], x: Term, initial: Sequence[Term], mask: Term
) -> list[OutPort]:
    compaction = Compaction(mask)
    lengths = compaction.counts.take(-1)
    # Only the first state is given for every step, so another needs the lengths.
    stops = [lengths] if any(result.state for result in results) else []
    every, *last = _apply(cell, compaction.gathered(x), initial, *stops)
    ports = []
    for result in results:
        first, is_rows = _first(result, initial), result.form == "rows"
        if result.state:
            y = (lengths > 0).unsqueeze([1]).select(last[result.state], first)
        else:
            y = compaction.states(first, every, compaction.counts if is_rows else lengths)
        if result.zero_where_masked:
            y = (mask if is_rows else mask.take(-1)).select(y, 0)
        ports.append(_formed(result, y))
    return ports


def _apply(cell: Cell, x: Term, initial: Sequence[Term], *lengths: Term) -> list[Term]:
    """The first state at every step and the last states, without an axis for the direction."""
    b, op = x.b, cell.op.replace(extras=["lengths"]) if lengths else cell.op
    others = [*(state.unsqueeze([0]) for state in initial), *lengths]
    weights = [b.constant(values) for values in cell.weights]
    every, *last = b.add_node(op, x.port, *weights, *(term.port for term in others)).out_ports
    ports = [build.squeeze(b, every, [1]), *(build.squeeze(b, state, [0]) for state in last)]
    return [Term(b, port) for port in ports]


def _idle(cell: Cell, results: Sequence[Result], b: Builder, *inputs: OutPort) -> list[OutPort]:
    """The results if there are no steps or no items."""
    x, *initial = (Term(b, port) for port in inputs)
    sizes = build.vector(b, x.shape([0, 1]).port, initial[0].size(1).port)
    no_rows = Term(b, build.full(b, sizes, 0, DType.f32))
    return [_formed(r, no_rows if r.form == "rows" else _first(r, initial)) for r in results]


def _first(result: Result, initial: Sequence[Term]) -> Term:
    state = initial[result.state]
    if not result.starts_at_zero:
        return state
    return Term(state.b, build.full(state.b, state.shape().port, 0, DType.f32))


def _formed(result: Result, y: Term) -> OutPort:
    return (y.unsqueeze([0]) if result.form == "list of the last" else y).port
