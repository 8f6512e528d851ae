"""Integers of 8 and 16 bits, which wrap around in the source."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, Node
from graphport_openvino.analysis.dataflow import moved_inputs
from graphport_openvino.analysis.value_ranges import Ranges, held_by
from graphport_openvino.workarounds import OLDEST, defect, late_pass
from graphport_ops.terms import Term

_COMPUTING = (
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Power, ops.Negative, ops.Abs),
    *(ops.ReduceSum, ops.ReduceProd, ops.CumSum, ops.ScatterND, ops.ScatterElements),
    *(ops.ShiftLeft, ops.BitwiseNot, ops.Convert),
)


@defect("saturates arithmetic on bytes", lambda x: x + x, np.array([200], np.uint8))
@defect(
    "rounds a quotient of bytes", lambda x, y: x / y, *np.array([[5], [3]], np.uint8), dynamic=True
)
@defect(
    "saturates a conversion to a narrower integer",
    lambda x: x.to(DType.u8),
    np.array([-1], np.int32),
    seen_in=[OLDEST],
)
@late_pass("ir-wrapping-integers", nested=False)
def wrapping_integers(graph: Graph, context: Context) -> None:
    """Compute narrow integers in i32, and keep the low bits."""
    ranges = Ranges(graph)
    nodes = [node for node in graph.walk(*_COMPUTING) if _is_narrow(node)]
    for node in [node for node in nodes if _goes_wrong(node, ranges)]:
        b, dtype = node.builder(), node.out_port().dtype
        x, *others = (Term(b, port) for port in node.sources)
        y = x.to(DType.i32)
        if not isinstance(node.op, ops.Convert):
            y = y.apply(node.op, *(p.to(DType.i32) if p.port.dtype is dtype else p for p in others))
        least, greatest = dtype.limits
        b.replace(
            node, ((y - least).apply(ops.BitwiseAnd(), greatest - least) + least).to(dtype).port
        )


def _is_narrow(node: Node) -> bool:
    dtype = node.out_port().dtype
    narrow = dtype.is_integer and dtype.bits in (8, 16)
    return narrow and node.sources[0].dtype.is_integer and not moved_inputs(node)


def _goes_wrong(node: Node, ranges: Ranges) -> bool:
    y = node.out_port()
    always = isinstance(node.op, ops.Divide | ops.Negative | ops.BitwiseNot)
    return always or not ranges.true(y).within(held_by(y.dtype))
