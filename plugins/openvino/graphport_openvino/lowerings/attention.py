"""Attention as ScaledDotProductAttention."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, Context, Decline, DType, Graph, Match, OutPort, graph_pass, patterns
from graphport_openvino.analysis.dataflow import reroute
from graphport_openvino.analysis.value_ranges import Ranges
from graphport_openvino.emitters.attention import is_plain
from graphport_openvino.lowerings import lowering, writes_ir11
from graphport_ops import build
from graphport_ops.terms import Term


@graph_pass(
    "ir-blind-rows",
    phase="back",
    graph_condition=lambda graph, context: writes_ir11(graph, context) and bool(graph.variables),
    run_before=["ir-attention"],
    nested=False,
)
def blind_rows(graph: Graph, context: Context) -> None:
    """Keep the NaN of a query that sees no key, which the kernel for a cache makes 0."""
    masked = [node for node in graph.nodes(ops.Attention) if len(node.sources) == 4]
    if not masked:
        return
    ranges = Ranges(graph)
    for node in [node for node in masked if ranges[node.sources[3]].low < -DType.f32.largest]:
        op, b, mask = node.op_as(ops.Attention), node.builder(), node.sources[3]
        if op.blind_rows == "nan" and not op.causal and mask.rank:
            port, consumers = node.out_port(), node.out_port().consumers
            sees = (Term(b, mask) >= -mask.dtype.largest).apply(ops.ReduceMax(keep_dims=True), [-1])
            reroute(port, consumers, sees.select(port, np.nan).port)


@lowering("ir-attention", patterns.op(ops.Attention))
def attention(b: Builder, match: Match) -> OutPort:
    """Repeat shared heads, add masks as numbers, and set blind rows in layers of their own."""
    op, inputs = match.root.op_as(ops.Attention), match.root.sources
    if is_plain(op, *inputs):
        raise Decline("it is one layer")
    if op.soft_cap or inputs[0].dtype is DType.f64 or any(0 in port.dims for port in inputs):
        raise Decline("the layer has no soft cap, and takes nothing empty or of f64")
    if not all(isinstance(port.dims[1], int) for port in inputs[:3]):
        raise Decline("the number of heads is open")

    def attend(q: Term, k: Term, v: Term, mask: Term | None) -> Term:
        plain = op.replace(causal=False, blind_rows="nan")
        return q.apply(plain, _repeated(k, q), _repeated(v, q), *([] if mask is None else [mask]))

    if op.causal and len(inputs) == 3:
        q, k, v = (Term(b, port).widened() for port in inputs)
        return q.apply(op, _repeated(k, q), _repeated(v, q)).to(inputs[0].dtype).port
    return op.around(attend, b, *inputs)


def _repeated(x: Term, queries: Term) -> Term:
    """In the form that the runtime absorbs where the keys are state."""
    heads, shared = queries.port.dims[1], x.port.dims[1]
    if heads == shared:
        return x
    assert isinstance(heads, int) and isinstance(shared, int)
    copies = x.unsqueeze([2]).apply(ops.Broadcast(), [1, 1, heads // shared, 1, 1])
    size = x.port.dims[3]
    last = size if isinstance(size, int) and not x.b.graph.resizable else x.size(3).port
    return copies.apply(ops.Reshape(special_zero=True), build.vector(x.b, 0, heads, -1, last))
