"""Recurrent layers."""

from graphport import DType, OutPort
from graphport_onnx.emission import Emitter, Value
from graphport_onnx.emitters.table import emits
from graphport_ops.recurrent import LSTM, RNN, Recurrent


def _needs_a_loop(op: Recurrent, x: OutPort, *rest: OutPort) -> str | None:
    if op.extras:
        return f"ONNX's {op.type_name} cannot start a new sequence midway"
    return "onnxruntime's recurrent layers lack f64" if x.dtype is DType.f64 else None


@emits(LSTM, RNN, unless=_needs_a_loop)
def recurrent(
    e: Emitter,
    op: Recurrent,
    x: OutPort,
    weights: OutPort,
    recurrence: OutPort,
    bias: OutPort,
    *states: OutPort,
) -> list[Value]:
    inputs = (x, weights, recurrence, bias, None, *states)
    hidden = recurrence.dims[2]
    return e.nodes(op.type_name, 1 + op.states, *inputs, direction=op.direction, hidden_size=hidden)
