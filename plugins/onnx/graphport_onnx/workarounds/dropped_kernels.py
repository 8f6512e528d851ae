"""Operators that opset 22 revised, and for whose revision onnxruntime 1.32 has no kernel."""

import numpy as np

import graphport_ops as ops
from graphport import LOWERING, Builder, Context, DType, Graph, Op, OutPort, Ports, graph_pass
from graphport_onnx.emitters.coin_flips import CoinFlips
from graphport_onnx.opsets import opset_of
from graphport_ops import build
from graphport_ops.formulas import round_half_away
from graphport_ops.loops import loop
from graphport_ops.terms import Term

_DIGITS = 0.5 ** np.arange(1, 25, dtype=np.float32)


def _after_21(graph: Graph, context: Context) -> bool:
    return context.target == "onnx" and opset_of(context) > 21


@graph_pass(
    "onnx-dropped-kernels",
    phase="back",
    group=LOWERING,
    graph_condition=_after_21,
    run_before=["decompose"],
)
def dropped_kernels(graph: Graph, context: Context) -> None:
    """From opset 22 on, spell out random numbers and region poolings, which onnxruntime lacks."""
    for node in graph.nodes(ops.RandomNormal, ops.RandomUniform, ops.ROIAlign, ops.ROIPooling):
        b = node.builder()
        b.replace(node, _spelled_out(b, node.op, *node.sources))
        context.note(
            f"{node.op.type_name} is spelled out, as onnxruntime has it only up to opset 21; "
            "--disable onnx-dropped-kernels keeps it"
        )


def _spelled_out(b: Builder, op: Op, *inputs: OutPort) -> Ports:
    if isinstance(op, ops.RandomUniform):
        bits = b.add(CoinFlips(seed=op.seed), build.vector(b, inputs[0], len(_DIGITS)))
        share = (Term(b, bits) * _DIGITS).sum(-1).to(op.dtype)
        return build.affine(b, share.port, op.high - op.low, op.low)
    if (ports := op.decompose(b, *inputs)) is not None:
        return ports
    assert isinstance(op, ops.ROIPooling)  # Of a single cell.
    x, regions = (Term(b, port) for port in inputs)
    corners = round_half_away(regions * [1, *[op.scale] * 4]).to(DType.i64)
    maxima = loop(b, corners.size(0).port, [], [x.port, corners.port], _region_maximum)[0]
    return build.reshape(b, maxima, corners.size(0).port, x.size(1).port, 1, 1)


def _region_maximum(b: Builder, index: OutPort, x: OutPort, corners: OutPort) -> list[OutPort]:
    row = Term(b, corners).take(index)
    first = row.take([0, 2, 1])
    end = row.take([0, 4, 3]).at_least(first) + 1
    cell = Term(b, x).apply(ops.Slice(), first.at_least(0), end.at_least(0), [1, 1, 1], [0, 2, 3])
    filled = Term(b, build.count(b, cell.port)) > 0
    return [filled.select(cell.apply(ops.ReduceMax(), [0, 2, 3]), 0).port]
