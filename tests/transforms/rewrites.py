"""Building small graphs with Python's operators, and checking what passes make of them."""

import numpy as np

import graphport
import graphport_ops as ops
from graphport import Builder, DType, Graph
from tests.support.random_graphs import assert_close, random_inputs
from tests.support.runtimes import run, save


class Value:
    """A tensor in a graph. `x.Relu()` and `x.Reshape([2, -1], special_zero=True)` add nodes."""

    __array_ufunc__ = None

    def __init__(self, port):
        self.port = port
        self.b = Builder(port.node.graph)

    def __getattr__(self, kind):
        def add(*others, name="", **attributes):
            return self.apply(getattr(ops, kind)(**attributes), self, *others, name=name)

        return add

    def apply(self, op, *inputs, name=""):
        return Value(self.b.add(op, *map(_unwrapped, inputs), name=name))

    def size(self, axis):
        return Value(ops.build.size(self.b, self.port, axis))

    def reshape(self, *sizes):
        return Value(ops.build.reshape(self.b, self.port, *map(_unwrapped, sizes)))

    def transpose(self, *order):
        return self.Transpose(order=order)

    def mean(self, *axes):
        return self.ReduceMean(axes, keep_dims=True)

    def __neg__(self):
        return self.Negative()


def _unwrapped(item):
    return item.port if isinstance(item, Value) else item


def _add_operator(name, op):
    setattr(Value, f"__{name}__", lambda x, other: x.apply(op, x, other))
    setattr(Value, f"__r{name}__", lambda x, other: x.apply(op, other, x))


_add_operator("add", ops.Add())
_add_operator("sub", ops.Subtract())
_add_operator("mul", ops.Multiply())
_add_operator("truediv", ops.Divide())
_add_operator("pow", ops.Power())


def graph_of(make, shape, dtype=DType.f32, resizable=False):
    """The graph of a function of one Value. The node of its first result is called `last`."""
    b = Builder(Graph(resizable=resizable))
    made = make(Value(b.parameter("x", dtype, shape)))
    ports = [item.port for item in (made if isinstance(made, tuple) else [made])]
    ports[0].node.name = "last"
    for index, port in enumerate(ports):
        b.result(f"y{index}", port)
    return b.graph


def operators(graph):
    return [node.op.type_name for node in graph.walk() if node.in_ports and node.out_ports]


def last_node(graph):
    return graph.outputs[0].sources[0].node


def optimized(graph, folder, targets=("onnx", "ir11"), dynamic_size=4):
    """An optimized copy, which gives on the runtimes what onnxruntime gives for the original."""
    feeds = random_inputs(graph, dynamic_size=dynamic_size)
    expected = run(save(graph, folder, "onnx"), feeds)
    result = graph.copy()
    graphport.optimize(result)
    for target in targets:
        assert_close(run(save(result, folder, target), feeds), expected)
    return result


def assert_untouched(graph, *passes):
    """The passes find nothing to do."""
    with_them, without = graph.copy(), graph.copy()
    graphport.optimize(with_them)
    graphport.optimize(without, disable=passes)
    assert operators(with_them) == operators(without)
    assert with_them.edits == without.edits


def weights(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1, 1, shape).astype(np.float32)
