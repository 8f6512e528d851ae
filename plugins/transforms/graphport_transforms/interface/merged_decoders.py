"""Decoders that are one If: a branch with a cache, and one for the first step.

Hugging Face's Optimum writes encoder-decoder models so. Only the first step's branch computes the
keys and values of the encoder's states, which the other takes as inputs.
"""

import numpy as np

import graphport_ops as ops
from graphport import (
    Array,
    Builder,
    Graph,
    Node,
    OutPort,
    Parameter,
    Symbol,
    Tensor,
    TensorType,
    UnsupportedError,
    Variable,
    evaluate,
)
from graphport_ops.branches import branch
from graphport_ops.terms import Term

_REMEDY = "Leave out --stateful, or convert the decoder that takes past keys and values."


def keep_cached_branch(graph: Graph) -> None:
    """Leave that branch alone in the graph. What it needs of the other is computed once."""
    choice = graph.outputs[0].sources[0].node
    ends = [node.sources[0] for node in graph.outputs]
    if not isinstance(choice.op, ops.If) or ends != choice.out_ports:
        return
    condition, *values = choice.sources
    while isinstance(condition.node.op, ops.Reshape | ops.Squeeze):
        condition = condition.node.sources[0]
    if not all(isinstance(port.node.op, Parameter) for port in (condition, *values)):
        return
    cached, first = choice.op.then_body, choice.op.else_body
    # The cached branch has placeholders for the outputs that stay the same.
    idle = [i for i, node in enumerate(cached.outputs) if node.sources[0].type.size == 0]
    kept = [i for i, node in enumerate(cached.inputs) if _is_kept(node, first.inputs[i])]
    if len(idle) != len(kept):
        raise UnsupportedError("its branches do not pair up as a decoder's do", _REMEDY).at(
            node=choice.label
        )
    _require_same_start(choice, dict(zip(kept, idle, strict=True)))
    b, results = choice.builder(), list(graph.outputs)
    inputs = list(values)
    for given, output in zip(kept, idle, strict=True):
        inputs[given] = _once(b, values[given], results[output].name, first, output, values)
    b.replace(choice, b.inline(cached, inputs))
    for output in idle:
        graph.remove(results[output])
    graph.prune()
    for port in (condition, *(values[given] for given in kept)):
        graph.remove(port.node)


def _is_kept(with_cache: Node, without: Node) -> bool:
    """An input that only the cached branch reads, and does not append to."""
    readers = [consumer.node.op for consumer in with_cache.out_port().consumers]
    return (
        bool(readers)
        and not without.is_used
        and not any(isinstance(op, ops.Concat) for op in readers)
    )


def _once(
    b: Builder, given: OutPort, name: str, body: Graph, output: int, values: list[OutPort]
) -> OutPort:
    """One output of the body, computed while its variable is empty, and then read from that."""
    part = body.copy()
    for node in [node for index, node in enumerate(part.outputs) if index != output]:
        part.remove(node)
    part.prune()
    used = [port for node, port in zip(part.inputs, values, strict=True) if node.is_used]
    for node in [node for node in part.inputs if not node.is_used]:
        part.remove(node)
    sizes = tuple(size if isinstance(size, int) else Symbol() for size in given.dims)
    empty = np.zeros([size if isinstance(size, int) else 0 for size in sizes], given.dtype.numpy)
    if empty.size:
        cause = f"the input '{given.node.name}' has no open size, so its state cannot start empty"
        raise UnsupportedError(cause, "Leave the batch open.")
    variable = Variable(given.node.name, Tensor.of(empty), sizes)
    read = b.add(ops.ReadVariable(variable=variable), name=variable.name)
    unset = Term(b, read).size(empty.shape.index(0)).equals(0).port
    (value,) = branch(
        b, unset, [read, *used], lambda b, _, *xs: b.inline(part, xs), lambda b, x, *_: [x]
    )
    b.add_node(ops.WriteVariable(variable=variable), value, name=name)
    return value


def _require_same_start(choice: Node, kept: dict[int, int]) -> None:
    """A branch that was traced on one token may lack the mask that a longer prompt needs."""
    op, chance = choice.op_as(ops.If), np.random.default_rng(0)
    arrays = [
        _sample(node.out_port().type, 3 if node.is_used else 0, chance)
        for node in op.else_body.inputs
    ]
    for tokens in [array for array in arrays if array.dtype.kind == "i"][:1]:
        tokens += np.arange(tokens.size).reshape(tokens.shape)  # Later integers may be masks.
    expected = evaluate(op.else_body, arrays)
    got = evaluate(
        op.then_body, [expected[kept[i]] if i in kept else x for i, x in enumerate(arrays)]
    )
    if got[0].shape != expected[0].shape or not np.allclose(
        got[0], expected[0], 0, 1e-2 * np.abs(expected[0]).max()
    ):
        cause = "on an empty cache, its cached branch differs from that of the first step"
        raise UnsupportedError(cause, _REMEDY).at(node=choice.label)


def _sample(type: TensorType, tokens: int, chance: np.random.Generator) -> Array:
    shape = [
        n if isinstance(n, int) else tokens if a else 1 for a, n in enumerate(type.shape or ())
    ]
    values = chance.normal(size=shape) if type.dtype.is_float else np.ones(shape)
    return np.asarray(values, type.dtype.numpy)
