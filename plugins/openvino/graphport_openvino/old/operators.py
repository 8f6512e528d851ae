"""Operators that only the old targets make. Each decomposes into the one that it stands for."""

import graphport_ops as ops
from graphport import Builder, OutPort


class GatherFromStart(ops.Gather, same_meaning=True):
    """A Gather that is given no negative index."""

    def decompose(self, b: Builder, x: OutPort, indices: OutPort) -> OutPort:
        return b.add(ops.Gather(axis=self.axis), x, indices)
