"""The runtime's first run must not lose what a nested graph gave, as later tensors grow."""

import numpy as np
import pytest

import graphport_ops as ops
from graphport import Builder, DType, Graph
from tests.transforms.rewrites import Value, graph_of, optimized


def body(x, make, loop=False):
    b = Builder(Graph())
    if loop:
        b.parameter("iteration", DType.i64, ())
        b.result("again", b.constant(True))
    b.result("y", make(Value(b.parameter("x", x.port.dtype, x.port.dims))).port)
    return b.graph


def branch(x):
    op = ops.If(then_body=body(x, lambda x: -x), else_body=body(x, lambda x: x.Tanh()))
    return x.apply(op, x.ReduceMax([0, 1]).Greater(0), x)


def loop(x):
    trips = x.size(0)
    return x.apply(ops.Loop(body=body(x, lambda x: x * 2, True), carried=1), trips, np.True_, x)


def grown(x, steps=3):
    for _ in range(steps):
        x = x.Softmax(axis=1).Tile([2, 1])
    return x


def branch_in_a_branch(x):
    bodies = body(x, lambda x: grown(branch(x))), body(x, grown)
    return x.apply(ops.If(then_body=bodies[0], else_body=bodies[1]), x.ReduceMin([0, 1]).Less(9), x)


@pytest.mark.parametrize("shape", [("N", 5), (3, "N")], ids=str)
@pytest.mark.parametrize("steps", [2, 3])
@pytest.mark.parametrize("nested", [branch, loop, branch_in_a_branch])
def test_a_dynamic_result_survives_the_growth_of_later_tensors(nested, steps, shape, tmp_path):
    graph = graph_of(lambda x: grown(nested(x.CumSum(1)), steps), shape)
    optimized(graph, tmp_path, ["ir11"])


def test_a_dynamic_result_that_is_an_output_survives_other_work(tmp_path):
    def both(x):
        return branch(x), x.Transpose(order=(1, 0)).Power(3)

    optimized(graph_of(both, ("N", 5)), tmp_path, ["ir11"])
