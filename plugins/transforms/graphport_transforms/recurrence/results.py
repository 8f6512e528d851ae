"""What each output of a recurrent loop holds."""

from typing import Literal, NamedTuple

import graphport_ops as ops
from graphport import Decline, OutPort
from graphport_transforms.recurrence.affine import width
from graphport_transforms.recurrence.cells import Cell
from graphport_transforms.recurrence.stepping import Stepping


class Result(NamedTuple):
    form: Literal["rows", "last", "list of the last"]
    state: int = 0
    starts_at_zero: bool = False
    """Whether it is 0 until a step has counted, and not the initial state."""
    zero_where_masked: bool = False
    """Whether a masked step gives 0, and not what the step before gave."""
    zeros: OutPort | None = None
    """Those zeros, if they come from outside the loop, whose batch it is broadcast to."""


def result_of(loop: Stepping, cell: Cell, output: OutPort) -> Result:
    item, carried = loop.results[output.index], list(loop.carried)
    if output.index >= len(carried):
        result = _meaning(loop, cell, item)
        if result.state:
            raise Decline("it collects the cell of every step")
        return result
    own = carried[output.index]
    if own in cell.states:
        return Result("last", list(cell.states).index(own))
    if not _is_zero(loop.carried[own].initial):
        raise Decline("it gives a value that its cell does not")
    only = _only_item(item)
    result = _meaning(loop, cell, only or item)
    if cell.mask and not (result.starts_at_zero or _is_zero(_initial(loop, cell, result))):
        raise Decline("it gives a state that would be 0 only if there were no steps")
    return result._replace(form="list of the last" if only else "last", starts_at_zero=True)


def _initial(loop: Stepping, cell: Cell, result: Result) -> OutPort:
    return loop.carried[list(cell.states)[result.state]].initial


def _meaning(loop: Stepping, cell: Cell, item: OutPort) -> Result:
    for index, old in enumerate(cell.states):
        if item is loop.carried[old].following:
            return Result("rows", index)
    if cell.mask and isinstance(item.node.op, ops.Select):
        mask, new, other = item.node.sources
        if mask is cell.mask and new is next(iter(cell.states.values())):
            if _is_zero(other) and other.shape in ((), new.shape):
                return Result("rows", starts_at_zero=True, zero_where_masked=True)
            zeros = loop.fixed.get(other)
            if zeros and _is_zero(zeros) and width(other) == width(new):
                return Result("rows", starts_at_zero=True, zero_where_masked=True, zeros=zeros)
            held = loop.carried.get(other)
            if held and held.following is item and _is_zero(held.initial):
                if width(other) == width(new):
                    return Result("rows", starts_at_zero=True, zeros=held.initial)
    raise Decline("it gives a value that its cell does not")


def _is_zero(port: OutPort) -> bool:
    while isinstance(port.node.op, ops.Broadcast):
        port = port.node.sources[0]
    return port.constant is not None and not port.constant.array().any()


def _only_item(items: OutPort) -> OutPort | None:
    """What is written into a list of one, as Keras does if it needs only the last output."""
    if items.node.op != ops.ScatterND() or items.shape is None or items.dims[0] != 1:
        return None
    _, index, rows = items.node.sources
    is_first = index.shape == (1, 1) and index.ints() == [0]
    if is_first and isinstance(rows.node.op, ops.Unsqueeze) and rows.node.sources[1].ints() == [0]:
        return rows.node.sources[0]
    return None
