"""Recurrent layers. Their second bottom is 0 where a sequence starts, and 1 where it goes on."""

from collections.abc import Sequence

import graphport_ops as ops
from graphport import Builder, Dim, Extraction, ModelError, OutPort, ShapeError, extractor
from graphport.dims import product
from graphport_caffe.continuation import CaffeMarks
from graphport_caffe.extractors.common import merge_axes, require_positive
from graphport_caffe.extractors.convolution import dense
from graphport_caffe.weights import Blobs
from graphport_ops import LSTM, RNN, build

_GATE_ORDER = [0, 2, 1, 3]
"""Caffe has the forget gate before the output gate."""


def _regrouped(b: Builder, x: OutPort, axis: int) -> OutPort:
    """With the four gates along an axis in the operator's order."""
    size = x.dims[axis]
    if not isinstance(size, int) or size % 4:
        raise ShapeError(f"it cannot find four gates of a fixed size in {x.type}")
    gates = b.add_node(ops.Split(axis=axis), x, [size // 4] * 4).out_ports
    return b.add(ops.Concat(axis=axis), *(gates[index] for index in _GATE_ORDER))


@extractor("LSTM", "RNN")
def recurrent(
    b: Builder,
    x: OutPort,
    marks: OutPort,
    *rest: OutPort,
    node: Extraction,
    blobs: Blobs,
    num_output: int,
    expose_hidden: bool = False,
) -> list[OutPort]:
    op = (LSTM if node.source.op_type == "LSTM" else RNN)(extras=["keep"])
    require_positive(num_output=num_output)
    exposed = op.states * expose_hidden
    if len(rest) - exposed not in (0, 1):
        raise ModelError(f"it takes {2 + exposed} or {3 + exposed} bottoms, not {2 + len(rest)}")
    if x.rank < 2:
        raise ShapeError(f"it needs an input laid out as [steps,batch,...], not {x.type}")
    static, states = rest[: len(rest) - exposed], rest[len(rest) - exposed :]

    rows = op.gates * num_output
    shapes: list[Sequence[Dim]] = [(rows, product(x.dims[2:])), (rows,)]
    shapes += [(rows, product(port.dims[1:])) for port in static]
    shapes.append((rows, num_output))
    if isinstance(op, RNN):
        shapes += [(num_output, num_output), (num_output,)]
    weights, bias, *others = blobs.take(b, *shapes)
    x = merge_axes(b, x, 2, weights.dims[1])
    if static:
        # What is the same at every step joins the data, and its weights join theirs.
        steps = build.vector(b, build.size(b, x, 0), 1, 1)
        x = b.add(ops.Concat(axis=2), x, b.add(ops.Broadcast(), merge_axes(b, static[0], 1), steps))
        weights = b.add(ops.Concat(axis=1), weights, others.pop(0))
    recurrence, *output_layer = others
    if isinstance(op, LSTM):
        weights, recurrence, bias = (_regrouped(b, port, 0) for port in (weights, recurrence, bias))
    biases = b.add(ops.Pad(), bias, [0], [rows])
    zeros = build.full(b, build.vector(b, 1, build.size(b, x, 1), num_output), 0, x.dtype)

    learned = [build.unsqueeze(b, port, [0]) for port in (weights, recurrence, biases)]
    initial = states or [zeros] * op.states
    if not expose_hidden:
        marks = b.add(CaffeMarks(layer=node.source.name), marks)
    every, *last = b.add_node(op, x, *learned, *initial, marks).out_ports
    y = build.squeeze(b, every, [1])
    if output_layer:
        y = b.add(ops.Tanh(), dense(b, y, *output_layer))
    return [y, *last[:exposed]]


@extractor("LSTMUnit")
def lstm_unit(b: Builder, cell: OutPort, gates: OutPort, marks: OutPort) -> list[OutPort]:
    cell = b.add(ops.Multiply(), cell, build.unsqueeze(b, marks, [2]))
    return LSTM.unit(b, _regrouped(b, gates, 2), cell)[::-1]
