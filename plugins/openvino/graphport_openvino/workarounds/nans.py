"""Operators that lose a NaN on the CPU plugin, and the tests for it."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, Node
from graphport_openvino.analysis.dataflow import reroute
from graphport_openvino.analysis.non_finite import NonFinite
from graphport_openvino.workarounds import NEWEST, defect, late_pass, sample
from graphport_ops.terms import Term

_ELEMENTWISE = (ops.Exp, ops.Relu, ops.Clamp, ops.HardSigmoid, ops.Maximum, ops.Minimum)


@defect("takes Exp of NaN to be infinity", lambda x: x.apply(ops.Exp()), [np.nan])
@defect(
    "makes a number of NaN in Relu, Clamp, HardSigmoid, Softmax and extremes",
    lambda x: [x.apply(ops.Relu()), x.apply(ops.Softmax())],
    [np.nan, 1.0],
)
@late_pass("ir-nans", nested=False)
def nans(graph: Graph, context: Context) -> None:
    """Hand a NaN on, where one may arrive or the model tests for it."""
    special = NonFinite(graph)
    tested = special.tested_for()
    losing = graph.walk(*_ELEMENTWISE, ops.ReduceMax, ops.ReduceMin, ops.Softmax, ops.LogSoftmax)
    lost = {
        node: [
            index
            for index, port in enumerate(node.sources)
            if port.dtype.is_float and _may_be_nan(node, index, special, port in tested)
        ]
        for node in losing
    }
    for node, operands in lost.items():
        if operands:
            b, port, consumers = node.builder(), node.out_port(), node.out_port().consumers
            y = Term(b, port)
            for index in operands:
                y = _with_nans(node, Term(b, node.sources[index]), y)
            reroute(port, consumers, y.port)


def _may_be_nan(node: Node, index: int, special: NonFinite, tested: bool) -> bool:
    port = node.sources[index]
    if port.constant is not None:
        return bool(np.isnan(port.constant.array()).any())
    if isinstance(node.op, ops.Softmax | ops.LogSoftmax):  # Attention has to stay recognizable.
        return special.may_be_in(port) and not special.follows_weights(port)
    return tested or special.may_be_in(port)


def _with_nans(node: Node, x: Term, y: Term) -> Term:
    op = node.op
    if isinstance(op, ops.Reduce):
        clean = x.equals(x).to(DType.f32).apply(ops.ReduceMin(**op.attributes), node.sources[1])
        return (clean > 0).select(y, np.nan)
    if isinstance(op, ops.Softmax | ops.LogSoftmax):
        clean = (x < np.inf).apply(ops.ReduceMin(keep_dims=True), [op.axis])
        return clean.select(y, np.nan)
    return x.equals(x).select(y, x)


@defect(
    "compiles a Select on IsNaN or IsInf to zeros, on a CPU without AVX-512",
    lambda x, y: (x / y).apply(ops.IsNaN()).select(0, x / y),
    *(sample(4, 9), sample(4, 9) + 3),
    seen_in=[NEWEST],
)
@late_pass("ir-nan-tests")
def nan_tests(graph: Graph, context: Context) -> None:
    """Write IsNaN and IsInf as comparisons."""
    for node in graph.nodes(ops.IsNaN, ops.IsInf):
        b, op = node.builder(), node.op
        x = Term(b, node.sources[0])
        if isinstance(op, ops.IsInf):
            largest = min(x.port.dtype.largest, DType.f32.largest)
            size = {(True, True): abs(x), (True, False): -x, (False, True): x}
            signs = op.detect_negative, op.detect_positive
            found = size[signs] > largest if any(signs) else x > x
        else:
            found = ~x.equals(x)
        b.replace(node, found.port)


@defect(
    "takes NaN to be greater than any number, on a CPU with AVX-512",
    lambda x, y: [x > y, x >= y],
    *([np.nan, 1.0], [1.0, np.nan]),
)
@late_pass("ir-unordered-comparisons")
def unordered_comparisons(graph: Graph, context: Context) -> None:
    """Write Greater and GreaterEqual of floats as Less and LessEqual."""
    for node in graph.nodes(ops.Greater, ops.GreaterEqual):
        if node.sources[0].dtype.is_float:
            b, strict = node.builder(), isinstance(node.op, ops.Greater)
            b.replace(node, b.add(ops.Less() if strict else ops.LessEqual(), *node.sources[::-1]))
