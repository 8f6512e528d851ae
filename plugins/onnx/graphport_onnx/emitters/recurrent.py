"""Recurrent layers."""

import graphport_ops as ops
from graphport import DType, OutPort, emitter
from graphport_onnx.emitter import Input, NodeWriter, Value


def _needs_a_loop(op: ops.Recurrent, x: OutPort) -> str | None:
    if "keep" in op.extras:
        return f"ONNX's {op.type_name} cannot start a new sequence midway"
    return "onnxruntime's recurrent layers lack f64" if x.dtype is DType.f64 else None


@emitter(ops.GRU, ops.LSTM, ops.RNN)
def recurrent(
    e: NodeWriter,
    op: ops.Recurrent,
    x: OutPort,
    weights: OutPort,
    recurrence: OutPort,
    bias: OutPort,
    *rest: OutPort,
) -> list[Value] | str:
    if reason := _needs_a_loop(op, x):
        return reason
    extras = op.extras_of(rest)
    lengths: Input = extras.get("lengths")
    if isinstance(lengths, OutPort) and lengths.dtype is not DType.i32:
        lengths = e.node("Cast", lengths, to=DType.i32)
    return e.nodes(
        op.type_name,
        1 + op.states,
        *(x, weights, recurrence, bias, lengths, *rest[: op.states], extras.get("peepholes")),
        direction=op.direction,
        hidden_size=recurrence.dims[2],
        activations=[f.name for f in op.activations] or None,
        activation_alpha=[float(f.alpha) for f in op.activations if f.alpha is not None] or None,
        activation_beta=[float(f.beta) for f in op.activations if f.beta is not None] or None,
        clip=None if op.clip is None else float(op.clip),
        input_forget=op.attributes.get("coupled") or None,
        linear_before_reset=op.attributes.get("linear_before_reset") or None,
    )
