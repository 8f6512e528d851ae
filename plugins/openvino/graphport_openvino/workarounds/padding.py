"""Padding."""

import graphport_ops as ops
from graphport import (
    Array,
    Builder,
    Context,
    Decline,
    DType,
    Graph,
    Match,
    OutPort,
    graph_pass,
    patterns,
)
from graphport_openvino.analysis.dataflow import insert_barrier, is_transposed
from graphport_openvino.ir.native import Native
from graphport_openvino.lowerings import lowering, writes_ir11
from graphport_openvino.workarounds import defect, late_pass, sample
from graphport_ops import build
from graphport_ops.cropping import pad_and_slice
from graphport_ops.terms import Term


@defect(
    "crashes if a Pad crops more than the data", lambda x: x.apply(ops.Pad(), [-4], [2]), sample(3)
)
@graph_pass("ir-cropping-pads", phase="back", graph_condition=writes_ir11, run_before=["decompose"])
def cropping_pads(graph: Graph, context: Context) -> None:
    """Crop with a Slice, after padding. OpenVINO crashes if a Pad crops more than the data."""
    for node in graph.nodes(ops.Pad):
        b = node.builder()
        if y := pad_and_slice(b, node.op_as(ops.Pad), *node.sources):
            b.replace(node, y)


@defect(
    "pads with 0, or with the previous run's value, if the value is not constant",
    lambda x, value: x.apply(ops.Pad(), [1], [1], value),
    *([1.0], 2.0),
)
@lowering("ir-open-pad-values", patterns.op(ops.Pad, where=lambda y: len(y.node.in_ports) == 4))
def open_pad_values(b: Builder, match: Match) -> OutPort:
    """Pad with 0, and then select a value that is not constant."""
    op, (x, begin, end, value) = match.root.op, match.root.sources
    if value.constant is not None:
        raise Decline("the value is constant")
    inside = b.add(op, build.full(b, build.shape(b, x), 1, DType.u8), begin, end)
    return b.add(ops.Select(), b.add(ops.Equal(), inside, 1), b.add(op, x, begin, end), value)


_TRANSPOSED = ops.ConvolutionTranspose(strides=(2,), pads_begin=(1,), pads_end=(1,))


def _padded(op: ops.Windowed, x: Term, *weights: Array) -> Term:
    return x.apply(ops.Pad(), [0, 0, 1], [0, 0, 1]).apply(op, *weights)


@defect(
    "merges a Pad into SAME padding, or into that of an average",
    lambda x: _padded(ops.Convolution(strides=(2,), auto_pad="same_upper"), x, sample(1, 1, 3)),
    sample(1, 1, 6),
    then=[sample(1, 1, 7)],
)
@defect(
    "takes a Pad before a transposed convolution off that layer's own padding",
    lambda x: _padded(_TRANSPOSED, x, sample(1, 1, 3)),
    sample(1, 1, 3),
)
@late_pass("ir-merged-pads")
def merged_pads(graph: Graph, context: Context) -> None:
    """Keep a Pad apart from a layer whose own padding it would be mixed up with."""
    for node in graph.nodes(ops.Pad):
        for consumer in node.out_port().consumers:
            op = consumer.node.op
            data = dict(op.data) if isinstance(op, Native) else op.attributes
            is_same = data.get("auto_pad", "explicit") != "explicit"
            if is_same or isinstance(op, ops.AvgPool) or is_transposed(consumer.node):
                insert_barrier(consumer)
