"""Estimating what a run costs. A clock would make the trials differ from one run to the next."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import graphport_ops as ops
from graphport import Constant, Graph, Op, OutPort

_PER_NODE = 1e-5
_PER_ELEMENT = 5e-10
_PER_PRODUCT = 2.5e-11
_UNKNOWN_SIZE = 48
_ITERATIONS = 8


class Cost(NamedTuple):
    seconds: float
    """Roughly, on one core."""
    largest: int
    """The elements of the largest tensor that is computed."""


def _sizes(port: OutPort) -> list[int]:
    return [size if isinstance(size, int) else _UNKNOWN_SIZE for size in port.shape or ()]


def products(op: Op, shapes: Sequence[Sequence[int]], elements: int) -> int:
    """The multiplications of a node with these inputs and so many elements in its output."""
    if isinstance(op, ops.Grouped):
        return elements * math.prod(shapes[1][1:])
    if isinstance(op, ops.Recurrent):
        return math.prod(shapes[0][:-1]) * sum(math.prod(shape) for shape in shapes[1:3])
    if isinstance(op, ops.MatMul | ops.Gemm | ops.MatMulInteger | ops.Einsum):
        return elements * max(shapes[0][-1:], default=1)
    return 0


def cost_of(graph: Graph) -> Cost:
    seconds, largest = 0.0, 0
    for node in graph.nodes():
        if isinstance(node.op, Constant):
            continue
        shapes = [_sizes(port) for port in node.sources]
        elements = max((math.prod(_sizes(port)) for port in node.out_ports), default=0)
        # Of a table, only some rows are read.
        read = 0 if isinstance(node.op, ops.Gather | ops.ShapeOf) else sum(map(math.prod, shapes))
        seconds += _PER_NODE + _PER_ELEMENT * max(elements, read)
        seconds += _PER_PRODUCT * products(node.op, shapes, elements)
        largest = max(largest, elements if node.sources else 0)
        for inner in map(cost_of, node.op.bodies.values()):
            seconds += inner.seconds * (_ITERATIONS if isinstance(node.op, ops.Loop) else 1)
            largest = max(largest, inner.largest)
    return Cost(seconds, largest)


def weight_count(graph: Graph) -> int:
    return sum(node.op_as(Constant).tensor.size for node in graph.walk(Constant))
