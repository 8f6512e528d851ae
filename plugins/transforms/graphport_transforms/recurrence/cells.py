"""Recognizing the step of an LSTM, a GRU or an RNN by its algebra."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

import graphport_ops as ops
from graphport import Array, Decline, DType, Op, OutPort, Tensor
from graphport_transforms.helpers import scalar
from graphport_transforms.recurrence.affine import Affine, Columns, affine, stacked, width
from graphport_transforms.recurrence.gates import Gate, activation, gate
from graphport_transforms.recurrence.stepping import Stepping


class Weights(NamedTuple):
    data: Tensor
    recurrence: Tensor
    biases: Array


class Cell(NamedTuple):
    """All ports are in the body of the loop."""

    op: ops.Recurrent
    row: OutPort
    weights: Weights
    states: dict[OutPort, OutPort]
    """The old value of each state, and its new one before any mask."""
    mask: OutPort | None = None


def find_cell(loop: Stepping) -> Cell:
    reasons = []
    for hidden in (port for port in loop.carried if port.dtype is DType.f32):
        new, mask = loop.unmasked(hidden)
        for attempt in _attempts(loop, hidden, new, mask):
            if isinstance(attempt, Cell):
                return attempt._replace(mask=mask)
            reasons.append(str(attempt))
    raise Decline("; ".join(dict.fromkeys(reasons)) or "it carries no state of f32")


def _attempts(
    loop: Stepping, hidden: OutPort, new: OutPort, mask: OutPort | None
) -> Iterator[Cell | Decline]:
    """Products and sums may have their operands in either order."""
    for first, second in _operands(new, ops.Multiply) or _operands(new, ops.Add) or [(new, new)]:
        try:
            if isinstance(new.node.op, ops.Add):
                yield _gru(loop, hidden, new, first, second)
            elif isinstance(new.node.op, ops.Multiply):
                yield _lstm(loop, hidden, new, mask, first, second)
            else:
                yield _rnn(loop, hidden, new)
        except Decline as reason:
            yield reason


def _operands(port: OutPort, kind: type[Op]) -> list[tuple[OutPort, OutPort]]:
    if not isinstance(port.node.op, kind):
        return []
    x, y = port.node.sources
    return [(x, y), (y, x)]


def _factor_beside(port: OutPort, known: OutPort) -> OutPort | None:
    return next((x for x, y in _operands(port, ops.Multiply) if y is known), None)


def _rnn(loop: Stepping, hidden: OutPort, new: OutPort) -> Cell:
    only = gate(new)
    op = _with_functions(ops.RNN(), only.function)
    return Cell(op, *_weights(loop, hidden, [only.argument]), {hidden: new})


def _lstm(
    loop: Stepping,
    hidden: OutPort,
    new: OutPort,
    mask: OutPort | None,
    emit: OutPort,
    squashed: OutPort,
) -> Cell:
    """new = emit * squash(retain * cell + admit * candidate)."""
    squash, new_cell = activation(squashed)
    cells = [port for port in loop.carried if loop.unmasked(port) == (new_cell, mask)]
    for cell, (kept, added) in product(cells, _operands(new_cell, ops.Add)):
        if not (retain := _factor_beside(kept, cell)) or width(cell) != width(hidden):
            continue
        for admit, candidate in _operands(added, ops.Multiply):
            gates = [gate(port) for port in (admit, emit, retain, candidate)]
            if len({each.function for each in gates[:3]}) == 1:
                op = _with_functions(ops.LSTM(), gates[0].function, gates[3].function, squash)
                row, weights = _weights(loop, hidden, [each.argument for each in gates])
                return Cell(op, row, weights, {hidden: new, cell: new_cell})
    raise Decline("its cell is not updated as an LSTM's")


def _gru(loop: Stepping, hidden: OutPort, new: OutPort, kept: OutPort, added: OutPort) -> Cell:
    """new = update * hidden + (1 - update) * candidate."""
    update = _factor_beside(kept, hidden)
    blends = [y for x, y in _operands(added, ops.Multiply) if _is_complement(x, update)]
    if not (update and blends):
        raise Decline("its state is not updated as a GRU's")
    blend, candidate = gate(update), gate(blends[0])
    reset, argument, late_bias = _reset(hidden, candidate.argument)
    if reset.function != blend.function:
        raise Decline("its gates have different activations")
    plain = ops.GRU(linear_before_reset=late_bias is not None)
    row, weights = _weights(loop, hidden, [blend.argument, reset.argument, argument])
    if late_bias is not None:
        weights.biases[0, -len(late_bias) :] = late_bias
    op = _with_functions(plain, blend.function, candidate.function)
    return Cell(op, row, weights, {hidden: new})


def _is_complement(port: OutPort, x: OutPort | None) -> bool:
    if not isinstance(port.node.op, ops.Subtract):
        return False
    one, other = port.node.sources
    return other is x and scalar(one, other) == 1


def _reset(hidden: OutPort, argument: Affine) -> tuple[Gate, Affine, Array | None]:
    """The reset gate, the candidate's argument without it, and the bias that it scales, if any."""
    if len(argument.others) == 1:
        for reset, recurred in _operands(argument.others[0], ops.Multiply):
            inner = affine(Columns.of(recurred))
            if list(inner.products) == [hidden] and not inner.others:
                rest = Affine(inner.products, [], np.zeros_like(inner.bias))
                if width(recurred) == len(argument.bias):
                    return gate(reset), argument._replace(others=[]).plus(rest), inner.bias
    for port in argument.products:
        if (factor := _factor_beside(port, hidden)) and hidden not in argument.products:
            products = {hidden if x is port else x: each for x, each in argument.products.items()}
            return gate(factor), argument._replace(products=products), None
    raise Decline("it has no reset gate")


def _weights(loop: Stepping, hidden: OutPort, gates: Sequence[Affine]) -> tuple[OutPort, Weights]:
    """Each gate must be an affine function of the state and of one row, and of nothing else."""
    row = next((port for port in gates[0].products if loop.sequence_of(port)), None)
    if row is None or any(each.others or set(each.products) != {row, hidden} for each in gates):
        raise Decline("a gate does not read just the step's row and the state")
    if any(len(each.bias) != width(hidden) for each in gates):
        raise Decline("a gate is broadcast along the units")
    data, recurrence = (stacked([each.products[port] for each in gates]) for port in (row, hidden))
    biases = np.concatenate([each.bias for each in gates])
    return row, Weights(data, recurrence, np.concatenate([biases, np.zeros_like(biases)])[None])


def _with_functions(op: ops.Recurrent, *functions: ops.Activation) -> ops.Recurrent:
    is_usual = tuple(function.name for function in functions) == op.usual
    return op if is_usual else op.replace(activations=functions)
