"""Skipping masked steps, which the recurrent operators cannot do by themselves.

Each item's steps that count are moved to the front, in order. After n of them, its state is the
operator's output n - 1, wherever the masked ones were.
"""

import graphport_ops as ops
from graphport import DType
from graphport_ops import build
from graphport_ops.terms import Term


class Compaction:
    def __init__(self, mask: Term) -> None:
        """`mask` is [steps, batch, 1]."""
        self._mask = mask.apply(ops.Squeeze(), [2])
        self._batch = mask.size(1)
        self._items = self._batch.count_up()
        self.counts = self._mask.to(DType.i64).apply(ops.CumSum(), 0)
        """For each step and item, how many steps have counted so far."""

    def gathered(self, x: Term) -> Term:
        """The sequence, with the masked steps at its end."""
        steps = x.size(0)
        now = steps.count_up().unsqueeze([1])
        places = self._mask.select(self.counts, steps - now + self.counts) - 1
        own = now * self._batch + self._items
        return _rows(x).take(own.apply(ops.ScatterElements(axis=0), places, own))

    def states(self, first: Term, every: Term, counts: Term) -> Term:
        """Each item's state after its count of steps. `first` is that before any."""
        table = first.unsqueeze([0]).apply(ops.Concat(axis=0), every)
        return _rows(table).take(counts * self._batch + self._items)


def _rows(x: Term) -> Term:
    return x.reshape(-1, build.size(x.b, x.port, 2))
