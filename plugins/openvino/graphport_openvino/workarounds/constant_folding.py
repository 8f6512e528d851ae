"""Computations on constants, which the runtime fails at as it loads the model."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, OutPort, Parameter
from graphport_openvino.analysis.dataflow import opaque_scalar, reachable
from graphport_openvino.workarounds import OLDEST, defect, late_pass
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term


def _flipped(x: Term) -> Term:
    first = x.b.constant([5], DType.i32)
    return x + loop(x.b, 3, [first], [], lambda b, i, y: [b.add(ops.BitwiseNot(), y)])[0]


@defect(
    "cannot load a loop on constants whose body has a layer that it cannot fold",
    _flipped,
    np.array([1], np.int32),
    seen_in=[OLDEST],
)
@late_pass("ir-constant-loops")
def constant_loops(graph: Graph, context: Context) -> None:
    """Make a loop on constants and sizes depend on the run."""

    def operands(port: OutPort) -> list[OutPort]:
        return [] if port.node.op.reads_shape else port.node.sources

    for node in graph.nodes(ops.Loop):
        if not any(isinstance(x.node.op, Parameter) for x in reachable(node.sources, operands)):
            node.in_port(1).insert(ops.LogicalAnd(), (opaque_scalar(node.builder()) > 0).port)


@defect(
    "crashes on an output that is an empty constant of 64 bits",
    lambda x: x.shape().apply(ops.Slice(), [1], [0], [1], [0]),
    [1.0],
    seen_in=[OLDEST],
)
@late_pass("ir-empty-outputs", nested=False)
def empty_outputs(graph: Graph, context: Context) -> None:
    """Make an empty output depend on the run, unless the runtime holds its type as it is."""
    for node in graph.outputs:
        y = node.sources[0]
        if y.type.size == 0 and y.constant is not None and y.dtype is not DType.f32:
            b = node.builder()
            one = opaque_scalar(b).reshape(1)
            none = build.slice_axis(b, one.port, 0, 0, (one < 0).to(DType.i64).port)
            node.in_port().connect(Term(b, none).to(y.dtype).reshape(*y.constant.shape).port)
