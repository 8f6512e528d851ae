"""Stopping the run where a float type that stands in for a wider type does not reach."""

from functools import reduce

import graphport_ops as ops
from graphport import DType, Node, OutPort
from graphport_ops.terms import Term

_EXACT_INTEGERS = {DType.f32: 2.0**24, DType.f64: 2.0**53}
# They level off, so that it does not matter how large a large input is.
_BOUNDED = (ops.Erf, ops.Tanh, ops.Sigmoid, ops.Atan, ops.Asin, ops.Acos, ops.Atanh)


def guarded(node: Node, result: OutPort, narrow: DType) -> OutPort:
    """`result`, which is the node's value as computed in `narrow`, behind a guard."""
    b, op = node.builder(), node.op
    if isinstance(op, _BOUNDED):
        return result
    y, inputs = Term(b, result), [Term(b, port) for port in node.sources]
    if result.dtype.is_integer:
        sizes = [abs(x.to(narrow)) for x in inputs]
        sums = [sizes[0].apply(op, *sizes[1:])] if isinstance(op, ops.Windowed) else sizes
        faults = _count(*(size >= _EXACT_INTEGERS[narrow] for size in sums))
    else:
        given = _count(*(x.apply(ops.IsInf()) for x in inputs))
        made = _count(*(x.to(narrow).apply(ops.IsInf()) for x in inputs)) - given
        faults = made + given.equals(0).select(_count(y.apply(ops.IsInf())), 0)
    name = f"{node.name}: its {result.dtype} values are beyond {narrow}, in which it is computed"
    return b.add(ops.Gather(), y.unsqueeze([0]).port, faults.port, name=name)


def _count(*flags: Term) -> Term:
    return reduce(Term.__add__, (flag.to(DType.i64).reshape(-1).sum(0) for flag in flags))
