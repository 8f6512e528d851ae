"""Stopping a run on data that an old runtime would get wrong."""

import graphport_ops as ops
from graphport import DType, Node
from graphport_openvino.old.operators import RuntimeCheck
from graphport_ops.terms import Term


def guarded(x: Term, excess: Term, node: Node, cause: str) -> Term:
    """`x`, unless any of `excess` is 1 or more. Both are f32: 2020 has no comparisons."""
    return x + zero_unless(excess, f"{node.name}: {cause}").reshape(*[1] * x.port.rank)


def zero_unless(excess: Term, name: str = "") -> Term:
    worst = excess.reshape(1, -1).apply(ops.ReduceMax(), [1])
    signal = (worst.apply(ops.Clamp(min=0, max=1)) * RuntimeCheck.TRIPS).to(DType.i32)
    return Term(excess.b, excess.b.add(RuntimeCheck(), signal.port, name=name))
