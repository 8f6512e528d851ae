"""Clean-up respects the effects of an operator that it has never seen."""

import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Effects, Graph, Op, Tensor, Variable, testing
from graphport_ops.loops import loop
from tests.support.runtimes import save
from tests.support.stateful import assert_calls, assert_follows_evaluation

SUM = Variable("sum", Tensor.of(np.float32(0)))


class Log(Op):
    def effects(self):
        return Effects(external=True)

    def infer(self, x):
        return x.type

    def evaluate(self, x):
        return x


class Accumulate(Op):
    def effects(self):
        return Effects(reads=(SUM,), writes=(SUM,))

    def infer(self, x):
        return x.type

    def decompose(self, b, x):
        total = b.add(ops.Add(), b.add(ops.ReadVariable(variable=SUM)), x)
        b.add_node(ops.WriteVariable(variable=SUM), total)
        return total


def optimized(b):
    graphport.optimize(b.graph)
    return testing.operators(b.graph)


def test_an_unused_node_stays_with_what_feeds_it():
    b = Builder(Graph())
    x = b.parameter("x", DType.f32, [2])
    b.add(ops.Tanh(), b.add(Log(), b.add(ops.Relu(), x)))
    b.result("y", x)
    assert optimized(b) == ["Relu", "Log"]


def test_nodes_are_neither_folded_nor_merged():
    b = Builder(Graph())
    one = b.constant(1.0)
    b.result("y", b.add(ops.Add(), b.add(Log(), one), b.add(Log(), one)))
    assert optimized(b) == ["Log", "Log", "Add"]


def test_an_effect_in_a_body_keeps_its_owner_once():
    def body(b, i, x, constant):
        b.add(Log(), constant)
        return [x]

    b = Builder(Graph())
    x = b.parameter("x", DType.f32, [2])
    b.result("y", loop(b, 2, [x], [b.constant(1.0)], body)[0])
    loop(b, 3, [x], [b.constant(1.0)], body)
    assert optimized(b) == ["Log", "Loop"] * 2


def test_a_writer_does_not_drop_an_effect_that_it_lacks(target, tmp_path):
    graph = testing.build(lambda b, x: [x, b.add(Log(), x)][0], "x[2]")
    with pytest.raises(graphport.UnsupportedError, match="no form of Log"):
        save(graph, tmp_path, target)


@pytest.mark.parametrize("used", [True, False])
def test_an_operator_with_state_is_decomposed(used, target, tmp_path):
    b = Builder(Graph())
    x = b.parameter("x", DType.f32, [])
    total = b.add(Accumulate(), x)
    b.result("y", total if used else x)
    path, calls = save(b.graph, tmp_path, target), [{"x": np.array(2, np.float32)}] * 3
    assert_calls(path, calls, [{"y": np.float32(y if used else 2)} for y in (2, 4, 6)])
    assert_follows_evaluation(b.graph, path, calls)
