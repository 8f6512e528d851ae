"""RNN, GRU and LSTM."""

from collections.abc import Sequence
from typing import Literal

import graphport_ops as ops
from graphport import Builder, Extraction, ModelError, OutPort, ShapeError, extractor
from graphport_onnx.extractors.common import Floats
from graphport_ops import Direction, Extra, build

# Each function, with the defaults of the parameters that it has.
_FUNCTIONS = {
    function.name.lower(): function
    for function in (
        *map(ops.Activation, ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh")),
        ops.Activation("Affine", 1.0, 0.0),
        ops.Activation("Elu", 1.0),
        ops.Activation("HardSigmoid", 0.2, 0.5),
        ops.Activation("LeakyRelu", 0.01),
        ops.Activation("ScaledTanh", 1.0, 1.0),
        ops.Activation("ThresholdedRelu", 1.0),
    )
}


def _activations(
    op: ops.Recurrent, names: Sequence[str], alphas: Floats, betas: Floats
) -> list[ops.Activation]:
    """Only the functions that have a parameter take the next value from its list."""
    next_alphas, next_betas, functions = iter(alphas), iter(betas), []
    if (
        isinstance(op, ops.RNN) and len(names) == 2
    ):  # ONNX's default lists two, whatever the direction.
        names = names[: op.directions]
    for name in names:
        if name.lower() not in _FUNCTIONS:
            raise ModelError(f"'{name}' is not one of ONNX's activations")
        name, alpha, beta = _FUNCTIONS[name.lower()]
        alpha = None if alpha is None else next(next_alphas, alpha)
        functions.append(
            ops.Activation(name, alpha, None if beta is None else next(next_betas, beta))
        )
    return [] if tuple(f.name for f in functions) == op.usual * op.directions else functions


@extractor("RNN", "GRU", "LSTM")
def recurrent(
    b: Builder,
    x: OutPort,
    weights: OutPort,
    recurrence: OutPort,
    bias: OutPort | None = None,
    lengths: OutPort | None = None,
    hidden: OutPort | None = None,
    cell: OutPort | None = None,
    peepholes: OutPort | None = None,
    *,
    node: Extraction,
    activation_alpha: Floats = (),
    activation_beta: Floats = (),
    activations: Sequence[str] = (),
    clip: float | None = None,
    direction: Direction = "forward",
    hidden_size: int | None = None,
    input_forget: int = 0,
    layout: Literal[0, 1] = 0,
    linear_before_reset: int = 0,
    output_sequence: int = 0,
) -> list[OutPort]:
    """`output_sequence` only says whether the first output may be left out."""
    op = {
        "RNN": ops.RNN(),
        "GRU": ops.GRU(linear_before_reset=bool(linear_before_reset)),
        "LSTM": ops.LSTM(coupled=bool(input_forget)),
    }[node.source.op_type].replace(direction=direction, clip=clip)
    if op.states == 1 and (cell or peepholes):
        raise ModelError("it has more than 6 inputs")
    if x.shape is not None and x.rank != 3:
        raise ShapeError(f"it needs an input of rank 3, not {x.type}")
    units = recurrence.dims[-1]
    if hidden_size not in (None, units):
        raise ModelError(f"its hidden_size {hidden_size} differs from its weights' {units}")

    def steps_first(port: OutPort) -> OutPort:
        return b.add(ops.Transpose(order=(1, 0, 2)), port) if layout else port

    x, size = steps_first(x), build.size(b, recurrence, 2)
    zeros = build.full(b, build.vector(b, op.directions, build.size(b, x, 1), size), 0, x.dtype)
    states = [steps_first(port) if port else zeros for port in (hidden, cell)[: op.states]]
    if bias is None:
        rows = b.add(ops.Multiply(), size, 2 * op.gates)
        bias = build.full(b, build.vector(b, op.directions, rows), 0, x.dtype)
    extras: dict[Extra, OutPort] = {}
    if lengths and not _all_full(lengths, x):
        extras["lengths"] = lengths
    if peepholes and (peepholes.value is None or peepholes.value.any()):
        extras["peepholes"] = peepholes
    functions = _activations(op, activations, activation_alpha, activation_beta)
    op = op.replace(extras=list(extras), activations=functions)
    every, *last = b.add_node(op, x, weights, recurrence, bias, *states, *extras.values()).out_ports
    if layout:
        every = b.add(ops.Transpose(order=(2, 0, 1, 3)), every)
    return [every, *map(steps_first, last)]


def _all_full(lengths: OutPort, x: OutPort) -> bool:
    known = None if x.node.graph.resizable else lengths.elements
    return known is not None and all(length == x.dims[0] for length in known.flat)
