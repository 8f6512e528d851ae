"""The fused cells of recurrent networks."""

from collections.abc import Sequence

import graphport_ops as ops
from graphport import Builder, Extraction, OutPort, extractor
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term
from graphport_tf.extractors.slicing import split

_LSTM_OUTPUTS = 7


def _gates(
    x: Term, state: Term | OutPort, weights: OutPort, bias: OutPort, count: int
) -> list[Term]:
    b = x.b
    joined = x.apply(ops.Concat(axis=1), state).apply(ops.MatMul(), weights) + bias
    return [Term(b, part) for part in split(b, b.constant(1), joined.port, num_split=count)]


@extractor("LSTMBlockCell")
def lstm_block_cell(
    b: Builder,
    x: OutPort,
    cell: OutPort,
    hidden: OutPort,
    weights: OutPort,
    input_peephole: OutPort,
    forget_peephole: OutPort,
    output_peephole: OutPort,
    bias: OutPort,
    *,
    forget_bias: float = 1.0,
    cell_clip: float = 3.0,
    use_peephole: bool = False,
) -> list[OutPort]:
    totals = _gates(Term(b, x), hidden, weights, bias, 4)
    peepholes = (input_peephole, forget_peephole, output_peephole) if use_peephole else ()
    return _lstm_step(totals, Term(b, cell), peepholes, forget_bias, cell_clip)


def _lstm_step(
    totals: Sequence[Term],
    old: Term,
    peepholes: Sequence[OutPort],
    forget_bias: float,
    cell_clip: float,
) -> list[OutPort]:
    """TensorFlow's seven results, of which the second is the cell and the last the output."""

    def gate(total: Term, state: Term, index: int) -> Term:
        return (total + state * peepholes[index] if peepholes else total).apply(ops.Sigmoid())

    admit, candidate, forget, emit = totals
    admit, forget = gate(admit, old, 0), gate(forget + forget_bias, old, 1)
    candidate = candidate.apply(ops.Tanh())
    new = candidate * admit + old * forget
    if cell_clip > 0:
        new = new.apply(ops.Clamp(min=-cell_clip, max=cell_clip))
    emit, squashed = gate(emit, new, 2), new.apply(ops.Tanh())
    return [t.port for t in (admit, new, forget, emit, candidate, squashed, squashed * emit)]


@extractor("BlockLSTM", "BlockLSTMV2")
def block_lstm(
    b: Builder,
    steps: OutPort,
    x: OutPort,
    cell: OutPort,
    hidden: OutPort,
    weights: OutPort,
    input_peephole: OutPort,
    forget_peephole: OutPort,
    output_peephole: OutPort,
    bias: OutPort,
    *,
    node: Extraction,
    forget_bias: float | None = None,
    cell_clip: float | None = None,
    use_peephole: bool = False,
) -> list[OutPort]:
    """A loop of cells, since an LSTM operator gives neither its gates nor each step's cell."""
    first_version = node.source.op_type == "BlockLSTM"
    forget_bias = 1.0 * first_version if forget_bias is None else forget_bias
    cell_clip = 3.0 * first_version if cell_clip is None else cell_clip
    fixed = (x, weights, bias, input_peephole, forget_peephole, output_peephole)
    used = [index for index in range(_LSTM_OUTPUTS) if node.uses_output(index)]

    def iteration(inner: Builder, time: OutPort, *inputs: OutPort) -> list[OutPort]:
        cell, hidden, *passed = inputs
        # The weights are better off as constants of the body.
        data, weights, bias, *peepholes = (
            inner.constant(port.constant) if port.constant else passed.pop(0) for port in fixed
        )
        totals = _gates(Term(inner, data).take(time), hidden, weights, bias, 4)
        if not first_version:
            totals[1:3] = totals[2], totals[1]
        peepholes = peepholes if use_peephole else []
        results = _lstm_step(totals, Term(inner, cell), peepholes, forget_bias, cell_clip)
        return [results[1], results[-1], *(results[index] for index in used)]

    varying = [port for port in fixed if not port.constant]
    _, _, *collected = loop(b, steps, [cell, hidden], varying, iteration)
    skipped = build.vector(b, (Term(b, x).size(0) - steps).port, 0, 0)
    padded = (b.add(ops.Pad(), rows, [0, 0, 0], skipped) for rows in collected)
    by_index = dict(zip(used, padded, strict=True))
    return [by_index.get(index) or b.constant(0) for index in range(_LSTM_OUTPUTS)]


@extractor("GRUBlockCell")
def gru_block_cell(
    b: Builder,
    x: OutPort,
    hidden: OutPort,
    gate_weights: OutPort,
    weights: OutPort,
    gate_bias: OutPort,
    bias: OutPort,
) -> list[OutPort]:
    totals = _gates(Term(b, x), hidden, gate_weights, gate_bias, 2)
    reset, update = (total.apply(ops.Sigmoid()) for total in totals)
    candidate = _gates(Term(b, x), reset * hidden, weights, bias, 1)[0].apply(ops.Tanh())
    new = update * (Term(b, hidden) - candidate) + candidate
    return [term.port for term in (reset, update, candidate, new)]
