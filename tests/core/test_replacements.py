import pytest

import graphport_ops as ops
from graphport import Builder, Context, Decline, DType, Graph, patterns, replacement

X = patterns.value("x")
GATED = patterns.op(ops.Multiply, X, patterns.op(ops.Sigmoid, X))


@replacement("swish", GATED)
def swish(b, match):
    return b.add(ops.Swish(), match["x"])


@pytest.fixture
def b():
    b = Builder(Graph())
    b.x = b.parameter("x", DType.f32, [2])
    return b


def apply(item, graph):
    context = Context()
    item.run(graph, context)
    return [node.op.type_name for node in graph.nodes()][1:], context


@pytest.mark.parametrize("swapped", [False, True])
def test_commutative_inputs_match_in_either_order(b, swapped):
    gate = Builder(b.graph, origin=("gate",)).add(ops.Sigmoid(), b.x)
    inputs = (gate, b.x) if swapped else (b.x, gate)
    b.result("y", Builder(b.graph, origin=("last",)).add(ops.Multiply(), *inputs, name="last"))
    assert apply(swish, b.graph)[0] == ["Swish", "Result"]
    (node,) = b.graph.nodes(ops.Swish)
    assert (node.name, node.origin) == ("last", ("last", "gate"))


def test_a_name_used_twice_is_one_value(b):
    b.result("y", b.add(ops.Multiply(), b.add(ops.Exp(), b.x), b.add(ops.Sigmoid(), b.x)))
    assert "Swish" not in apply(swish, b.graph)[0]


def test_an_inner_value_with_another_consumer_stays(b):
    gate = b.add(ops.Sigmoid(), b.x)
    b.result("y", b.add(ops.Multiply(), b.x, gate))
    b.result("gate", gate)
    assert sorted(apply(swish, b.graph)[0]) == ["Result", "Result", "Sigmoid", "Swish"]


@pytest.mark.parametrize(("wanted", "given", "fires"), [(0, 0, 1), (0, 1e-9, 0), (0.1, 0.1, 1)])
def test_constants_match_exactly(b, wanted, given, fires):
    drop = replacement("drop", patterns.op(ops.Add, X, patterns.constant(wanted)))
    b.result("y", b.add(ops.Add(), b.x, given))
    assert ("Add" not in apply(drop(lambda b, match: match["x"]), b.graph)[0]) == fires


def test_declining_changes_nothing_and_records_why(b):
    @replacement("shy", patterns.op(ops.Relu, X))
    def shy(b, match):
        b.add(ops.Add(), match["x"], 1)
        raise Decline("not today")

    b.result("y", b.add(ops.Relu(), b.x, name="relu"))
    edits = b.graph.edits
    kinds, context = apply(shy, b.graph)
    assert (kinds, b.graph.edits) == (["Relu", "Result"], edits)
    assert context._declined == {("shy", "relu"): "not today"}
