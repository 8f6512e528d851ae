"""The fused cells of recurrent networks."""

import graphport_ops as ops
from graphport import Builder, OutPort, extractor
from graphport_tf.extractors.slicing import split
from graphport_tf.extractors.terms import Term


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
    def gate(total: Term, state: Term, peephole: OutPort) -> Term:
        return (total + state * peephole if use_peephole else total).apply(ops.Sigmoid())

    old = Term(b, cell)
    admit, candidate, forget, emit = _gates(Term(b, x), hidden, weights, bias, 4)
    admit, forget = (
        gate(admit, old, input_peephole),
        gate(forget + forget_bias, old, forget_peephole),
    )
    candidate = candidate.apply(ops.Tanh())
    new = candidate * admit + old * forget
    if cell_clip > 0:
        new = new.apply(ops.Clamp(min=-cell_clip, max=cell_clip))
    emit, squashed = gate(emit, new, output_peephole), new.apply(ops.Tanh())
    return [t.port for t in (admit, new, forget, emit, candidate, squashed, squashed * emit)]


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
