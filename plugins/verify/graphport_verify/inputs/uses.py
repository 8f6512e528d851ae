"""How a graph uses an input, which tells the values that are valid and those that matter."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import graphport_ops as ops
from graphport import Array, DType, Graph, InPort, Node, OutPort

# The values of their first input come out again, rearranged or converted.
DATA_MOVEMENT = (
    *(ops.Identity, ops.Convert, ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Transpose),
    *(ops.Slice, ops.Split, ops.Broadcast, ops.Tile, ops.Pad, ops.Gather, ops.Barrier),
)
# What comes out is of the size of what goes in.
_SUMMARIES = (ops.Abs, ops.ReduceMax, ops.ReduceMin, ops.ReduceMean, ops.Floor, ops.Ceiling)
_ARITHMETIC = (ops.Add, ops.Subtract, ops.Multiply, ops.Divide)
_HASHING = (ops.Mod, ops.FloorMod, ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor, ops.ShiftRight)
_SIZE_INPUTS = (ops.Reshape, ops.Broadcast, ops.Tile, ops.Interpolate, ops.TopK, ops.Split)
# However large their inputs are, their results are not.
_BOUNDED = (
    *(ops.Comparison, ops.ShapeOf, ops.NonZero, ops.NonMaxSuppression, ops.ArgMax, ops.ArgMin),
    *(ops.Sigmoid, ops.Softmax, ops.Tanh),
)
_LARGEST_CONSTANT = 1024
_PHASE_DEPTH = 10


@dataclass
class Use:
    """How a graph uses one of its inputs."""

    landmarks: set[float] = field(default_factory=set)
    """Its values at which a clip or a comparison switches."""
    codes: set[float] = field(default_factory=set)
    """Those of them that are tested with no arithmetic before, so no rounding blurs them."""
    natural: tuple[float, float] | None = None
    """The center and the spread that the model's own scaling takes to 0 and 1."""
    index_limit: int | None = None
    """It indexes a table, and must be less than this."""
    indexes_input: bool = False
    """It indexes an axis whose size is open."""
    is_size: bool = False
    """It becomes part of a shape."""
    is_length: bool = False
    """It is compared with positions."""
    is_count: bool = False
    """It tells how often a loop runs."""
    is_mask: bool = False
    cache_axis: int | None = None
    """More is appended to it along this axis, as to a decoder's keys and values."""
    is_phase: bool = False
    """It soon reaches Sin or Cos, as a time step or a position does."""
    is_threshold: bool = False
    """It is compared with many computed values, as a detector's least score is."""
    is_divisor: bool = False
    becomes_float: bool = False
    hashed_gain: float = 0
    """If it is hashed or divided as an identifier is: what it was multiplied by before."""
    steers: bool = False
    """A size or the end of a loop grows with it, so a large value may exhaust the machine."""


class _Reached(NamedTuple):
    """A tensor whose values are about `gain * input + offset`."""

    port: OutPort
    gain: float = 1
    offset: float = 0
    exact: bool = True

    def input_for(self, value: float) -> float:
        return (value - self.offset) / self.gain


def input_uses(graph: Graph) -> dict[str, Use]:
    owners = {body: n for n in graph.walk() for body in n.op.bodies.values()}
    inert: set[OutPort] = set()
    return {node.name: _use_of(node.out_port(), owners, inert) for node in graph.inputs}


def _use_of(port: OutPort, owners: dict[Graph, Node], inert: set[OutPort]) -> Use:
    """`inert` collects the ports that steer nothing, so that many inputs share one search."""
    use, pending, seen = Use(), [_Reached(port)], {port}
    while pending:
        at = pending.pop()
        for consumer in at.port.consumers:
            onward = list(_onward(at, consumer, owners))
            _record_bounds(use, at, consumer)
            if at.port.dtype.is_integer and not port.dtype.is_float:
                _record_integer_use(use, at, consumer, owners)
            _record_scaling(use, at, consumer, ends=not onward)
            pending += [item for item in onward if item.port not in seen]
            seen.update(item.port for item in onward)
    for node in (consumer.node for consumer in port.consumers if consumer.index == 0):
        if isinstance(node.op, ops.Concat) and port.dtype.is_float and len(port.shape or ()) > 2:
            use.cache_axis = node.op.axis % port.rank
    use.is_mask &= not use.hashed_gain
    searched = set()
    for consumer, depth in _influenced(port, owners, inert):
        op = consumer.node.op
        searched.add(consumer.source)
        use.is_phase |= depth <= _PHASE_DEPTH and isinstance(op, ops.Sin | ops.Cos)
        use.steers |= _takes_size(consumer) or _ends_loop(consumer, owners)
    if not use.steers:
        inert |= searched
    return use


def small_constant(port: OutPort) -> Array | None:
    constant = port.constant
    if constant is None or not 0 < constant.size <= _LARGEST_CONSTANT or port.dtype.is_complex:
        return None
    return constant.array().astype(np.float64).ravel()


def _other(consumer: InPort) -> OutPort:
    return consumer.node.sources[1 - consumer.index]


def _across_bodies(consumer: InPort, owners: dict[Graph, Node]) -> Iterator[OutPort]:
    node = consumer.node
    first = 2 if isinstance(node.op, ops.Loop) else 1
    # The inputs of bodies line up with their owner's from the end.
    from_end = len(node.in_ports) - consumer.index
    for body in node.op.bodies.values():
        if consumer.index >= first and from_end <= len(body.inputs):
            yield body.inputs[-from_end].out_port()
    if (owner := owners.get(node.graph)) and node in node.graph.outputs:
        from_end = len(node.graph.outputs) - node.graph.outputs.index(node)
        if from_end <= len(owner.out_ports):
            yield owner.out_ports[-from_end]


def _onward(at: _Reached, consumer: InPort, owners: dict[Graph, Node]) -> Iterator[_Reached]:
    node, op, is_first = consumer.node, consumer.node.op, consumer.index == 0
    yield from (at._replace(port=port) for port in _across_bodies(consumer, owners))
    if isinstance(op, ops.Convert) and op.to is DType.boolean:
        return
    if isinstance(op, ops.Concat | ops.Select) or (isinstance(op, DATA_MOVEMENT) and is_first):
        if not (isinstance(op, ops.Select) and is_first):
            yield from (at._replace(port=port) for port in node.out_ports)
    elif isinstance(op, _SUMMARIES) and is_first:
        yield at._replace(port=node.out_port(), exact=at.exact and not at.port.dtype.is_float)
    elif isinstance(op, ops.Maximum) and at.port.dtype.is_integer:
        yield at._replace(port=node.out_port())
    elif isinstance(op, ops.Negative):
        yield _Reached(node.out_port(), -at.gain, -at.offset, at.exact)
    elif isinstance(op, _ARITHMETIC):
        if (values := small_constant(_other(consumer))) is not None:
            yield from _with_constant(at, consumer, float(values.mean()))
        elif at.port.dtype.is_integer and not isinstance(op, ops.Divide):
            yield at._replace(port=node.out_port(), exact=False)
    elif isinstance(op, ops.ReduceProd) and is_first and at.port.dtype.is_integer:
        yield at._replace(port=node.out_port(), exact=False)


def _with_constant(at: _Reached, consumer: InPort, c: float) -> Iterator[_Reached]:
    op, (_, gain, offset, exact) = consumer.node.op, at
    if isinstance(op, ops.Add):
        offset += c
    elif isinstance(op, ops.Subtract):
        gain, offset = (-gain, c - offset) if consumer.index else (gain, offset - c)
    elif isinstance(op, ops.Multiply):
        gain, offset = gain * c, offset * c
    elif consumer.index == 0 and c:
        gain, offset = gain / c, offset / c
    else:
        return
    if gain and math.isfinite(gain) and math.isfinite(offset):
        yield _Reached(consumer.node.out_port(), gain, offset, exact and at.port.dtype.is_integer)


def _record_bounds(use: Use, at: _Reached, consumer: InPort) -> None:
    op = consumer.node.op
    bounds: list[float] = []
    if isinstance(op, ops.Clamp):
        bounds = [op.min, op.max]
    elif isinstance(op, ops.Comparison | ops.Maximum | ops.Minimum):
        if (values := small_constant(_other(consumer))) is not None:
            bounds = [values.min(), values.max()] if values.size > 8 else values.tolist()
        elif isinstance(op, ops.Comparison):
            use.is_threshold |= at.port.type.size == 1 != _other(consumer).type.size
    elif isinstance(op, ops.NonMaxSuppression):
        use.is_threshold |= consumer.index == 4
    found = {float(at.input_for(bound)) for bound in bounds if abs(bound) < 1e12}
    use.landmarks |= found
    if at.exact:
        use.codes |= found
    if isinstance(op, ops.Equal | ops.NotEqual) and found and found <= {0, 1}:
        use.is_mask |= bool(at.port.shape) and not at.port.dtype.is_float


def _record_scaling(use: Use, at: _Reached, consumer: InPort, *, ends: bool) -> None:
    op = consumer.node.op
    if isinstance(op, ops.Convert):
        use.becomes_float |= op.to.is_float
        use.is_mask |= op.to is DType.boolean
    # (1 - mask) * a large number, which is added to scores.
    use.is_mask |= abs(at.gain) >= 1e3 and at.offset == -at.gain
    if isinstance(op, (ops.Divide, ops.Mod, ops.FloorMod)) and consumer.index:
        use.is_divisor = True
        if (values := small_constant(_other(consumer))) is not None and values.mean() > 0:
            ratio_one = at.input_for(float(values.mean()))
            use.natural = use.natural or (ratio_one * 1.5, abs(ratio_one) / 2)
    elif ends and (at.gain, at.offset) != (1, 0) and not isinstance(op, ops.ShapeOf):
        use.natural = use.natural or (at.input_for(0), 1 / abs(at.gain))


def _record_integer_use(
    use: Use, at: _Reached, consumer: InPort, owners: dict[Graph, Node]
) -> None:
    node, op = consumer.node, consumer.node.op
    if (sizes := _indexed_sizes(consumer)) is not None:
        for size in sizes:
            if not isinstance(size, int):
                use.indexes_input = True
            elif at.gain > 0:
                limit = max(math.ceil(at.input_for(size)), 1)
                use.index_limit = min(limit, use.index_limit or limit)
    elif isinstance(op, ops.Loop):
        use.is_count |= consumer.index == 0
    elif isinstance(op, ops.Comparison) and _other(consumer).constant is None:
        in_loop = node.graph in owners and isinstance(owners[node.graph].op, ops.Loop)
        use.is_count |= in_loop and _other(consumer).shape == at.port.shape == ()
        use.is_length |= not isinstance(op, ops.Equal | ops.NotEqual)
    elif isinstance(op, ops.Recurrent) or (isinstance(op, ops.Slice) and consumer.index):
        use.is_length = True
    elif isinstance(op, (*_HASHING, ops.Divide)) and consumer.index == 0:
        use.hashed_gain = max(use.hashed_gain, abs(at.gain))
    else:
        use.is_size |= _takes_size(consumer)


def _indexed_sizes(consumer: InPort) -> list[object] | None:
    """The sizes of the axes that it indexes, if it does."""
    op, sources = consumer.node.op, consumer.node.sources
    if consumer.index != 1:
        return None
    if isinstance(op, ops.Gather | ops.GatherElements | ops.ScatterElements):
        return [sources[0].shape and sources[0].dims[op.axis]]
    if isinstance(op, ops.GatherND | ops.ScatterND):
        first = op.batch_dims if isinstance(op, ops.GatherND) else 0
        count = (sources[1].shape or (None,))[-1]
        shape = sources[0].shape
        return [*shape[first : first + count]] if shape and isinstance(count, int) else [None]
    return None


def _takes_size(consumer: InPort) -> bool:
    op = consumer.node.op
    if isinstance(op, ops.Pad):
        return consumer.index in (1, 2)
    return isinstance(op, ops.Range) or (isinstance(op, _SIZE_INPUTS) and consumer.index > 0)


def _ends_loop(consumer: InPort, owners: dict[Graph, Node]) -> bool:
    node = consumer.node
    if isinstance(node.op, ops.Loop):
        return consumer.index == 0
    owner = owners.get(node.graph)
    is_test = isinstance(node.op, ops.Comparison) and node.out_port().type.size == 1
    return bool(owner and isinstance(owner.op, ops.Loop) and is_test)


def _influenced(
    port: OutPort, owners: dict[Graph, Node], inert: set[OutPort]
) -> Iterator[tuple[InPort, int]]:
    """The consumers of values that grow with this one, nearest first, and how far they are."""
    level, seen, depth = [port], {port}, 0
    while level := [at for at in level if depth <= _PHASE_DEPTH or at not in inert]:
        consumers, level = [consumer for at in level for consumer in at.consumers], []
        for consumer in consumers:
            yield consumer, depth
            node = consumer.node
            onward = list(_across_bodies(consumer, owners))
            selects = _indexed_sizes(consumer) is not None or _takes_size(consumer)
            selects |= isinstance(node.op, ops.Slice) and consumer.index > 0
            if isinstance(node.op, ops.TopK):
                onward += node.out_ports[:1]
            elif not (node.op.bodies or isinstance(node.op, _BOUNDED) or selects):
                onward += node.out_ports
            level += [item for item in dict.fromkeys(onward) if item not in seen]
            seen.update(onward)
        depth += 1
