"""Reading a shape in IR 7."""

import graphport_ops as ops
from graphport import Builder, Match, OutPort


class Shape(ops.ShapeOf, same_meaning=True):
    """IR 7's layer. Like all integers there, its sizes are written as 32 bits wide."""

    def decompose(self, b: Builder, x: OutPort) -> OutPort:
        return b.add(ops.ShapeOf(), x)


def shape(b: Builder, match: Match) -> OutPort:
    return b.add(Shape(), *match.root.sources)
