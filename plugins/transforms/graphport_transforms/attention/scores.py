"""Reading what lies between the product of queries and keys, and the Softmax."""

from dataclasses import dataclass, replace

import graphport_ops as ops
from graphport import Builder, DType, Node, OutPort
from graphport_ops.terms import Term
from graphport_transforms.helpers import scalar

_MAX_STEPS = 10
_EXCLUDING = -1e9
"""A score that is set this low gets no weight beside any that a network computes."""
_SWALLOWING = -1e20
"""Adding this to a score is as good as replacing it."""


@dataclass(frozen=True)
class Scores:
    product: Node
    scale: float = 1.0
    soft_cap: float = 0.0
    mask: Term | None = None
    """What is added last."""


def read_scores(b: Builder, port: OutPort, steps: int = 0, sized: bool = False) -> Scores | None:
    """None unless the port is such scores, and nothing else needs them or a step before."""
    readers = [c for c in port.consumers if not (sized and c.node.op.reads_shape)]
    if len(readers) != 1 or steps > _MAX_STEPS:
        return None
    node = port.node
    if isinstance(node.op, ops.MatMul | ops.Einsum):
        computed = len(node.sources) == 2 and not any(x.constant for x in node.sources)
        return Scores(node) if computed else None
    if scaled := scaled_operand(port):
        return _scaled(b, *scaled, steps + 1)
    if isinstance(node.op, ops.Add):
        for scores, bias in (node.sources, node.sources[::-1]):
            if (found := read_scores(b, scores, steps + 1)) and _fits(bias, scores):
                total = Term(b, bias) if found.mask is None else found.mask + bias
                return replace(found, mask=total)
    return _selected(b, node, steps + 1) if isinstance(node.op, ops.Select) else None


def scaled_operand(port: OutPort) -> tuple[OutPort, float] | None:
    """If the port is another times a positive number, those two."""
    op, sources = port.node.op, port.node.sources
    if isinstance(op, ops.Multiply | ops.Divide):
        for x, constant in (sources, sources[::-1])[: 1 + op.commutative]:
            if (number := scalar(constant, x)) is not None and 1e-30 < number < 1e30:
                return x, number if op.commutative else 1 / number
    return None


def _scaled(b: Builder, x: OutPort, factor: float, steps: int) -> Scores | None:
    capped = isinstance(x.node.op, ops.Tanh) and x.consumer_count == 1
    found = read_scores(b, x.node.sources[0] if capped else x, steps)
    if found is None or found.mask is not None or found.soft_cap:
        return None
    return replace(found, scale=found.scale * factor, soft_cap=factor if capped else 0.0)


def _selected(b: Builder, node: Node, steps: int) -> Scores | None:
    condition, *choices = node.sources
    for scores, filler in (choices, choices[::-1]):
        if (low := scalar(filler, scores)) is None or not low <= _EXCLUDING:
            continue
        flags = _without_ones(condition, scores)
        found = read_scores(b, scores, steps, sized=flags is not condition)
        # A higher filler is lowered, which would change its rank among other masks.
        alone = found and found.mask is None and steps == 1
        if found and _fits(flags, scores) and (alone or low <= _SWALLOWING):
            excluded = b.constant(min(low, _SWALLOWING), scores.dtype)
            kept = b.constant(0, scores.dtype) if found.mask is None else found.mask.port
            pair = (kept, excluded) if scores is choices[0] else (excluded, kept)
            return replace(found, mask=Term(b, flags).select(*pair))
    return None


def _without_ones(flags: OutPort, scores: OutPort) -> OutPort:
    """Keras combines a mask with one that is true for every score."""
    if isinstance(flags.node.op, ops.LogicalAnd):
        for ones, other in (flags.node.sources, flags.node.sources[::-1]):
            if isinstance(ones.node.op, ops.Broadcast) and ones.node.sources[0].ints() == [1]:
                sizes = ones.node.sources[1].node
                while isinstance(sizes.op, ops.Convert) and sizes.op.to in (DType.i32, DType.i64):
                    sizes = sizes.sources[0].node
                if isinstance(sizes.op, ops.ShapeOf) and sizes.sources[0] is scores:
                    return other
    return flags


def _fits(mask: OutPort, scores: OutPort) -> bool:
    """Whether it broadcasts to the scores, as far as the sizes are known."""
    if mask.shape is None or scores.shape is None or mask.rank > scores.rank:
        return False
    pairs = zip(mask.dims[::-1], scores.dims[::-1], strict=False)
    return all(size == 1 or own != 1 for size, own in pairs)
