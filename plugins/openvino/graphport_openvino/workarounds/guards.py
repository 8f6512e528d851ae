"""Stopping a run, with the name of a node, on data that the runtime would get wrong."""

import numpy as np

import graphport_ops as ops
from graphport import DType, Node
from graphport_ops.terms import Term


def guarded(x: Term, wrong: Term, node: Node, cause: str) -> Term:
    """`x`, unless any of `wrong` is true.

    IR has no assertion, but the runtime checks a scatter's indices, and its error names the layer.
    A Reshape that cannot be done would fail only once: the next run finds its inputs unchanged.
    """
    if wrong.port.rank:
        wrong = wrong.apply(ops.ReduceMax(), list(range(wrong.port.rank)))
    zero, index = np.zeros(1, np.float32), wrong.to(DType.i32).unsqueeze([0]).port
    checked = x.b.add(ops.ScatterElements(), zero, index, zero, name=f"{node.name}: {cause}")
    return x + Term(x.b, checked).reshape().to(x.port.dtype)
