"""Padding."""

import graphport_ops as ops
from graphport import Context, DType, Graph, Node, OutPort, dims, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_ops import build
from graphport_ops.terms import Term


@graph_pass("ir-cropping-pads", phase="back", graph_condition=writes_ir, run_before=["decompose"])
def cropping_pads(graph: Graph, context: Context) -> None:
    """Crop with a Slice, after padding. OpenVINO crashes if a Pad crops more than the data."""
    for node in graph.nodes(ops.Pad):
        x, begin, end, *_ = node.sources
        if node.op_as(ops.Pad).mode == "constant" and x.shape is not None:
            if _may_crop_too_much(x, begin) or _may_crop_too_much(x, end):
                _pad_and_slice(node)


def _may_crop_too_much(x: OutPort, pads: OutPort) -> bool:
    if pads.elements is None:
        return True
    return any(
        dims.bounds(pad)[0] < 0 and dims.bounds(size + pad)[0] <= 0
        for size, pad in zip(x.dims, pads.elements.flat, strict=True)
    )


def _pad_and_slice(node: Node) -> None:
    b, (x, before, after, *value) = node.builder(), node.sources
    begin, end = (Term(b, build.cast(b, port, DType.i64)) for port in (before, after))
    padded = Term(b, x).apply(node.op, begin.at_least(0), end.at_least(0), *value)
    bounds = ((-begin).at_least(0), padded.shape() + end.at_most(0))
    b.replace(node, padded.apply(ops.Slice(), *bounds, [1] * x.rank, list(range(x.rank))).port)
