"""Gathering by indices that the runtime does not take as they are."""

import graphport_ops as ops
from graphport import Context, DType, Graph
from graphport_openvino.analysis.dataflow import insert_barrier
from graphport_openvino.analysis.value_ranges import Ranges
from graphport_openvino.workarounds import OLDEST, defect, late_pass, sample
from graphport_ops.terms import Term


@defect(
    "cannot run a GatherElements whose indices are smaller than the data along other axes",
    lambda x, indices: x.apply(ops.GatherElements(axis=1), indices),
    *(sample(3, 4), [[0, 3], [2, 1]]),
)
@defect(
    "reads outside the data for negative indices in GatherElements and GatherND",
    lambda x, indices: x.apply(ops.GatherND(), indices),
    *(sample(3, 4), [[-1, 0], [1, -2]]),
    seen_in=[OLDEST],
)
@late_pass("ir-gather-indices", nested=False)
def gather_indices(graph: Graph, context: Context) -> None:
    """Count negative indices from the start, and cut the data to the extent of the indices."""
    ranges = Ranges(graph)
    for node in graph.walk(ops.GatherElements, ops.GatherND):
        b, op = node.builder(), node.op
        x, indices = (Term(b, port) for port in node.sources)
        if x.port.shape is None or node.out_port().shape is None:
            continue
        if isinstance(op, ops.GatherND):
            kept = node.out_port().rank - (indices.port.rank - 1)
            sizes = x.shape(range(op.batch_dims, x.port.rank - kept))
        else:
            axis = node.op_as(ops.GatherElements).axis % x.port.rank
            sizes = x.size(axis)
            pairs = enumerate(zip(x.port.dims, indices.port.dims, strict=True))
            if cut := [i for i, (m, n) in pairs if i != axis and (m != n or node.graph.resizable)]:
                bounds = [0] * len(cut), indices.shape(cut), [1] * len(cut), cut
                node.in_port(0).connect(x.apply(ops.Slice(), *bounds).port)
            if isinstance(node.sources[0].node.op, ops.Slice):  # Or the runtime removes it.
                insert_barrier(node.in_port(0))
        if ranges[indices.port].low < 0:
            wide = indices.to(DType.i64)
            if ranges[indices.port].is_small:
                node.in_port(1).connect((wide % sizes).port)
            else:
                node.in_port(1).connect((wide + (wide < 0).to(DType.i64) * sizes).port)
