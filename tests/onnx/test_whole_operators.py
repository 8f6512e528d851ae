"""Operators that stay whole for ONNX, and are decomposed for IR and for older opsets."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import graphport
import graphport_ops as ops
from graphport_ops.terms import Term
from graphport_ops.workarounds import Example
from tests.onnx.onnx_cases import case
from tests.onnx.onnx_models import Fixed, assert_example, assert_valid, floats, single_node, write
from tests.support import random_graphs
from tests.support.runtimes import assert_same, convert, run, run_onnx, save

POOL = {"outputs": 2, "kernel_shape": [3, 2], "strides": [2, 2]}
CASES = [
    case("MaxPool", floats(2, 3, 7, 6), pads=[1, 0, 1, 1], **POOL),
    case("MaxPool", floats(2, 3, 6, 7), ceil_mode=1, storage_order=1, **POOL),
    case("MaxPool", floats(2, 3, 6, 7), auto_pad="SAME_LOWER", **POOL),
    case("MaxPool", floats(2, 2, 9), outputs=2, kernel_shape=[3], dilations=[2], pads=[1, 2]),
    case("MaxPool", floats(1, 2, 4, 5, 3), outputs=2, kernel_shape=[2, 3, 2], storage_order=1),
    case("Trilu", floats(2, 3, 5)),
    case("Trilu", floats(4, 3), np.array(-1), upper=0),
    case("ReverseSequence", floats(4, 3, 2), np.array([4, 0, 2])),
    case("ReverseSequence", floats(3, 4), Fixed([1, 3, 0]), batch_axis=0, time_axis=1),
    case("Col2Im", floats(2, 12, 12), Fixed([5, 5]), Fixed([2, 3])),
    case("Col2Im", floats(2, 6, 4), Fixed([9]), Fixed([3]), strides=[2], pads=[0, 1]),
    case(
        "Col2Im", floats(1, 8, 12), Fixed([5, 5]), Fixed([2, 2]), strides=[2, 1], pads=[0, 0, 1, 0]
    ),
    case(
        "Col2Im",
        *(floats(2, 8, 12), np.array([6, 5]), Fixed([2, 2])),
        dilations=[2, 1],
        strides=[1, 3],
        pads=[1, 2, 1, 0],
    ),
    case("Col2Im", floats(2, 8, 18), Fixed([3, 4, 3]), Fixed([2, 2, 1])),
    case("AffineGrid", floats(2, 2, 3), Fixed([2, 1, 3, 4]), align_corners=1),
    case("AffineGrid", floats(2, 2, 3), np.array([2, 1, 1, 4])),
    case("AffineGrid", floats(2, 3, 4), Fixed([2, 1, 3, 2, 4])),
]


def after_a_relu(model):
    """With ties, and with no infinity that onnxruntime could miss."""
    model.graph.node[0].input[0] = "positive"
    model.graph.node.insert(0, helper.make_node("Relu", ["x0"], ["positive"]))
    return model


@pytest.mark.parametrize("dynamic", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize(("op_type", "inputs", "settings"), CASES)
def test_every_form_gives_the_same(op_type, inputs, settings, dynamic, tmp_path):
    model, feeds = single_node(op_type, *inputs, dynamic=dynamic, **settings)
    source = write(tmp_path, after_a_relu(model))
    if op_type == "MaxPool":
        expected = run_onnx(source, feeds)
    else:
        expected = {"y0": ReferenceEvaluator(model).run(None, feeds)[0].astype(np.float32)}
    values = graphport.evaluate(graphport.load(source), list(feeds.values()))
    assert_same(dict(zip(expected, values, strict=True)), expected)
    assert_same(run(convert(source, tmp_path, "ir11"), feeds), expected)
    for opset in (11, 21):
        assert_same(run(path := convert(source, tmp_path, "onnx", opset=opset), feeds), expected)
        assert_valid(path, opset)
    last = onnx.load(path).graph.node[-1]
    if op_type == "Col2Im" and expected["y0"].ndim != 4:
        return
    assert (last.op_type, last.output) == (op_type, list(expected))


@pytest.mark.parametrize("seed", range(12))
def test_random_windows(seed, tmp_path):
    rng = np.random.default_rng(seed)
    kernel, sizes = rng.integers(1, 4, 2), rng.integers(5, 9, 2)
    strides, dilations = rng.integers(1, 3, (2, 2)) ** (seed % 3 > 0)
    begin, end = rng.integers(0, kernel, (2, 2)) * (seed % 2)
    window = {"strides": strides, "dilations": dilations, "pads_begin": begin, "pads_end": end}
    window = {name: values.tolist() for name, values in window.items()}
    count = ((sizes + begin + end - (kernel - 1) * dilations - 1) // strides + 1).prod()

    def both(x, columns):
        pool = ops.MaxPoolWithIndices(kernel=kernel.tolist(), ceil_mode=seed % 4 > 1, **window)
        pooled = x.b.add_node(pool, x.apply(ops.Relu()).port).out_ports
        image = columns.apply(ops.Col2Im(**window), sizes, kernel)
        return [image, *(Term(x.b, port) for port in pooled)]

    example = Example(both, floats(2, 2, *sizes), floats(2, 2 * kernel.prod(), count))
    assert_example(example, tmp_path, opset=21)
    assert_example(example, tmp_path, opset=13)


def triangle(g, x):
    op = ops.Trilu(upper=g.chance(0.5))
    return g.b.add(op, x, g.ints(g.random.randint(-1, 1))) if x.rank > 1 else None


def reversal(g, x):
    if x.rank < 2:
        return None
    batch, time = g.random.sample(range(2 if g.chance(0.7) else x.rank), 2)
    length = Term(g.b, x).size(time)
    lengths = (Term(g.b, x).size(batch).count_up() + g.random.randint(0, 3)) % (length + 1)
    return g.b.add(ops.ReverseSequence(batch_axis=batch, time_axis=time), x, lengths.port)


@pytest.mark.parametrize("seed", range(13))
def test_random_graphs_in_every_opset(seed, tmp_path):
    steps = [*random_graphs.STEPS, *[triangle, reversal] * 2]
    graph = random_graphs.random_graph(seed, steps=steps, dynamic=seed % 2 == 0)
    feeds = random_graphs.random_inputs(graph)
    expected = random_graphs.evaluated(graph, feeds)
    graphport.optimize(graph)
    path = save(graph, tmp_path, "onnx", opset=11 + seed)
    assert_valid(path, 11 + seed)
    random_graphs.assert_close(run(path, feeds), expected)
