import numpy as np
import pytest

import graphport
import graphport_ops as ops
from graphport import Builder, Constant, DType, Graph
from graphport_ops import build
from tests.onnx.onnx_models import floats
from tests.support.runtimes import assert_same, run, save


def tidied(make, shape=(2, 3), **settings):
    """The operators left after clean-up, which must not change the result."""
    b = Builder(Graph(**settings))
    b.result("y", make(b, b.parameter("x", DType.f32, shape)))
    before = b.graph.copy()
    graphport.optimize(b.graph)
    x = floats(*(size if isinstance(size, int) else 2 for size in shape))
    assert_same(*({"y": graphport.evaluate(graph, [x])[0]} for graph in (b.graph, before)))
    return [n.op.type_name for n in b.graph.nodes() if n.in_ports and n.out_ports], b.graph


NO_OPS = {
    "identity": lambda b, x: b.add(ops.Identity(), x),
    "plus 0": lambda b, x: b.add(ops.Add(), 0, x),
    "times ones": lambda b, x: b.add(ops.Multiply(), x, [1, 1, 1]),
    "same type": lambda b, x: b.add(ops.Convert(to=DType.f32), x),
    "same order": lambda b, x: b.add(ops.Transpose(order=(0, 1)), x),
    "same shape": lambda b, x: b.add(ops.Reshape(), x, [2, -1]),
    "whole slice": lambda b, x: build.slice_axis(b, x, 1, 0, 99),
    "no padding": lambda b, x: b.add(ops.Pad(), x, [0, 0], [0, 0]),
}
NEAR_MISSES = {
    "almost 0": lambda b, x: b.add(ops.Add(), x, 1e-9),
    "0 minus": lambda b, x: b.add(ops.Subtract(), 0, x),
    "ones that broadcast": lambda b, x: b.add(ops.Multiply(), x, np.ones((1, 1, 1), "f")),
    "reversal": lambda b, x: build.flip(b, x, 1),
    "shift": lambda b, x: b.add(ops.Pad(), x, [0, 1], [0, -1]),
}


@pytest.mark.parametrize("name", [*NO_OPS, *NEAR_MISSES])
def test_no_ops_go_and_near_misses_stay(name):
    left, _ = tidied((NO_OPS | NEAR_MISSES)[name])
    assert len(left) == (name in NEAR_MISSES)


def test_sizes_are_not_relied_on_in_a_resizable_graph():
    assert tidied(NO_OPS["whole slice"], resizable=True)[0] == ["Slice"]


def test_dead_and_duplicate_nodes_go():
    def make(b, x):
        b.add(ops.Exp(), x)
        return b.add(ops.Maximum(), b.add(ops.Add(), x, 2), b.add(ops.Add(), 2, x))

    assert tidied(make)[0] == ["Add", "Maximum"]


def test_random_nodes_are_neither_folded_nor_merged():
    b = Builder(Graph())
    b.result("y", b.add(ops.Subtract(), *(b.add(ops.RandomUniform(), [3]) for _ in range(2))))
    graphport.optimize(b.graph)
    assert len(list(b.graph.nodes(ops.RandomUniform))) == 2


@pytest.mark.parametrize(("rows", "folded"), [(100, True), (1_000_000, False)])
def test_folding_is_bounded_by_size(rows, folded):
    def make(b, x):
        return b.add(ops.Add(), x, b.add(ops.Broadcast(), floats(3), [rows, 1, 3]))

    assert ("Broadcast" not in tidied(make)[0]) == folded


def test_quantized_weights_stay_quantized():
    def make(b, x):
        return b.add(ops.Add(), x, b.add(ops.Dequantize(), np.int8([1, 2, 3]), np.float32(0.5)))

    assert tidied(make)[0] == ["Dequantize", "Add"]


def test_a_computed_shape_becomes_a_constant_despite_dynamic_sizes(target, tmp_path):
    def make(b, x):
        return build.reshape(b, x, build.shape(b, x, [0, 1]), 3, 4)

    left, graph = tidied(make, ("N", "T", 12))
    assert left == ["Reshape"]
    assert next(graph.nodes(Constant)).out_port().ints() == [0, 0, 3, 4]
    x = floats(3, 5, 12)
    assert_same(run(save(graph, tmp_path, target), {"x": x}), {"y": x.reshape(3, 5, 3, 4)})
