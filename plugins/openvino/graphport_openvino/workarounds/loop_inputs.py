"""The sizes of the values that enter a loop."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, Context, DType, Graph, Node, OutPort, Parameter, dims
from graphport_openvino.analysis.dataflow import opaque_scalar
from graphport_openvino.workarounds import OLDEST, defect, late_pass, sample
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term


def _appended(first: OutPort, x: Term) -> Term:
    def body(b: Builder, index: OutPort, rows: OutPort, x: OutPort) -> list[OutPort]:
        return [b.add(ops.Concat(axis=0), rows, x)]

    return Term(x.b, loop(x.b, 3, [first], [x.port], body)[0])


@defect(
    "holds a loop's carried value to its first size, if the next one's is open",
    lambda x: _appended(x.b.constant(np.zeros(0, np.float32)), x),
    sample(2),
    then=[sample(3)],
    seen_in=[OLDEST],
)
@late_pass("ir-growing-loops")
def growing_loops(graph: Graph, context: Context) -> None:
    """Make a first size depend on the run, if the loop's body may change it."""
    for node in graph.nodes(ops.Loop):
        b, carried = node.builder(), node.op_as(ops.Loop).carried
        for first, last in zip(node.in_ports[2:], node.out_ports[:carried], strict=False):
            sizes = zip(first.source.shape or (), last.shape or (), strict=False)
            for axis, (size, later) in enumerate(sizes):
                if isinstance(size, int) and not isinstance(later, int):
                    # 2024.6 draws random numbers as it infers shapes, but stops at bitwise layers.
                    count = (opaque_scalar(b) < 0).to(DType.i32).apply(ops.BitwiseOr(), size)
                    first.insert(ops.Gather(axis=axis), b.add(ops.Range(), 0, count.port, 1))


@defect(
    "crashes if a vector that enters a loop turns out to be empty",
    lambda first, x: _appended(first.port, x),
    *(sample(1), sample(2)),
    then=(sample(0), sample(2)),
    seen_in=[OLDEST],
)
@late_pass("ir-loop-vectors")
def loop_vectors(graph: Graph, context: Context) -> None:
    """Hand a vector that may be empty to a loop as a row."""
    for node in graph.nodes(ops.Loop):
        inputs = node.op_as(ops.Loop).body.inputs[1:]
        if risky := [i for i, x in enumerate(inputs) if _may_be_an_empty_vector(x.out_port())]:
            _carry_as_rows(node, risky)


def _may_be_an_empty_vector(port: OutPort) -> bool:
    """A column counts as one."""
    if not port.shape or isinstance(port.dims[0], int):
        return False
    return dims.may_equal(port.dims[0], 0) and all(dims.may_equal(n, 1) for n in port.dims[1:])


def _carry_as_rows(node: Node, places: list[int]) -> None:
    op, b, values = node.op_as(ops.Loop), node.builder(), node.sources[2:]
    body = op.body.copy()
    for place in places:
        values[place] = build.unsqueeze(b, values[place], [0])
        inner = body.inputs[1 + place]
        if place < op.carried:
            body.outputs[1 + place].in_port().insert(ops.Unsqueeze(), [0])
        inner.out_port().insert(ops.Squeeze(), [0])
        inner.op = Parameter(type=values[place].type)
    new = b.add_node(op.replace(body=body), *node.sources[:2], *values, name=node.name).out_ports
    rows = [place for place in places if place < op.carried]
    b.replace(node, [build.squeeze(b, y, [0]) if y.index in rows else y for y in new])
