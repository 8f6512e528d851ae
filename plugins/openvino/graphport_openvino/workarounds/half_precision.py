"""Roundings to f16 and bf16 that the model relies on. The CPU plugin computes both as f32."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, OutPort
from graphport_openvino.analysis.dataflow import moved_inputs, reachable
from graphport_openvino.workarounds import defect, late_pass
from graphport_openvino.workarounds.float_forms import leading_bits, unless_nan
from graphport_ops.terms import Term

_SHOW_THE_ROUNDING = ops.Convert | ops.Comparison | ops.Floor | ops.Ceiling | ops.Round | ops.IsInf


@defect(
    "skips a conversion to f16 or bf16 that is converted back",
    lambda x: x - x.to(DType.f16).to(DType.f32),
    [0.1, 1e-7, 2049.0],
)
@late_pass("ir-half-precision")
def half_precision(graph: Graph, context: Context) -> None:
    """Round in f32 what is converted to 16 bits, and then back, or compared, or made whole."""
    for node in graph.nodes(ops.Convert):
        x, y = node.sources[0], node.out_port()
        narrows = y.dtype.is_float and y.dtype.bits == 16 and x.dtype.bits > 8
        if narrows and _is_shown(y):
            b = node.builder()
            node.in_port().connect(_rounded(Term(b, x).to(DType.f32), y.dtype).port)


def _is_shown(port: OutPort) -> bool:
    def step(port: OutPort) -> list[OutPort]:
        movers = [
            consumer.node for consumer in port.consumers if port in moved_inputs(consumer.node)
        ]
        return [result for node in movers for result in node.out_ports]

    consumers = (consumer for copy in reachable([port], step) for consumer in copy.consumers)
    return any(isinstance(consumer.node.op, _SHOW_THE_ROUNDING) for consumer in consumers)


def _rounded(x: Term, dtype: DType) -> Term:
    if dtype is DType.bf16:  # Scaled, or the largest numbers would overflow on the way.
        scale = (abs(x) > 1).select(2.0**-32, 1.0)
        return unless_nan(leading_bits(x * scale, 8) / scale, x)
    subnormal = (x * 2.0**24).apply(ops.Round()) * 2.0**-24
    finite = (abs(x) < 2.0**-14).select(subnormal, leading_bits(x, 11))
    return (abs(x) >= 65520).select(x * np.inf, finite)
