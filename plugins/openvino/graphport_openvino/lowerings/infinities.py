"""Operators that the CPU plugin gets wrong for infinite values."""

import numpy as np

import graphport_ops as ops
from graphport import Constant, Context, DType, Graph, Node, OutPort, Parameter, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_ops.terms import Term

_SCANNED_ELEMENTS = 1 << 20
_GREATEST = float(np.finfo(np.float32).max)


@graph_pass("ir-infinities", phase="back", graph_condition=writes_ir, run_after=["decompose"])
def infinities(graph: Graph, context: Context) -> None:
    """Keep the infinities that OpenVINO loses in extremes, remainders and narrowed inputs."""
    extremes = [n for n in graph.nodes(ops.ReduceMax, ops.ReduceMin) if n.out_port().dtype.is_float]
    expected = bool(extremes) and any(map(_makes_infinities, graph.walk()))
    for node in extremes:
        if expected or node.sources[0].type.size == 0:
            _mend_extreme(node)
    for node in graph.nodes(ops.Mod, ops.FloorMod):
        if node.out_port().dtype.is_float and not _is_finite(node.sources[1]):
            _mend_remainder(node)
    for node in graph.nodes(ops.Convert):
        x, y = node.sources[0], node.out_port()
        if x.dtype is DType.f64 and y.dtype is DType.f32 and isinstance(x.node.op, Parameter):
            _mend_narrowing(node)


def _makes_infinities(node: Node) -> bool:
    op = node.op
    if isinstance(op, Constant):
        tensor = op.tensor
        scanned = tensor.dtype.is_float and tensor.size <= _SCANNED_ELEMENTS
        return scanned and bool(np.isinf(tensor.array()).any())
    return isinstance(op, ops.Log)


def _is_finite(port: OutPort) -> bool:
    return port.value is not None and bool(np.isfinite(port.value).all())


def _mend_extreme(node: Node) -> None:
    """The runtime starts from the last finite number. With halved data, only that overflows."""
    b, (x, axes) = node.builder(), node.sources
    wide = Term(b, x).to(DType.f64 if x.dtype is DType.f64 else DType.f32)
    b.replace(node, ((wide * 0.5).apply(node.op, axes) * 2).to(x.dtype).port)


def _mend_remainder(node: Node) -> None:
    """The runtime gives NaN for a finite number and an infinite divisor."""
    b = node.builder()
    x, y = (Term(b, port) for port in node.sources)
    rest = x
    if isinstance(node.op, ops.FloorMod):
        rest = (x * y.apply(ops.Sign()) < 0).select(y, x)
    beyond = y.apply(ops.IsInf()) & ~x.apply(ops.IsInf())
    b.replace(node, beyond.select(rest, x.apply(node.op, y)).port)


def _mend_narrowing(node: Node) -> None:
    """An f64 input beyond the range of f32 arrives as the last finite number."""
    b = node.builder()
    x = Term(b, node.sources[0]).apply(node.op)
    b.replace(node, abs(x).equals(_GREATEST).select(x * 2, x).port)
