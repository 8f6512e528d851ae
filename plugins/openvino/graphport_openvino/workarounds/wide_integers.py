"""i64, u64 and u32, which the CPU plugin holds as i32."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Graph, InPort, Node, OutPort, UnsupportedError
from graphport_openvino.analysis.dataflow import moved_inputs, reroute
from graphport_openvino.analysis.demands import Demand, Demands, sees_true_size
from graphport_openvino.analysis.value_ranges import EXACT_IN_F32, Range, Ranges, held_by, of_tensor
from graphport_openvino.workarounds.guards import guarded
from graphport_ops.terms import Term

_WIDE = (DType.i64, DType.u64, DType.u32)
_CAUSE = "an integer needs more than the 32 bits that OpenVINO has"
_SATURATED = 2**31 - 2**24
"""Leaves room for the small shifts that keep the order of numbers."""
_KEEP_ORDER = ops.Maximum | ops.Minimum | ops.ReduceMax | ops.ReduceMin
_CAN_OVERFLOW = (
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Negative, ops.Abs, ops.Power),
    *(ops.ReduceSum, ops.ReduceProd, ops.CumSum, ops.ScatterND, ops.ScatterElements),
    *(ops.ShiftLeft, ops.BitwiseNot),
)


def protect(graph: Graph, remedy: str) -> None:
    """Saturate the integers whose order is all that counts, and guard those whose value does."""
    for node in graph.inputs:
        if node.out_port().dtype in _WIDE:
            _convert_before_moving(node.out_port())
    ranges = Ranges(graph)
    demands = Demands(graph, ranges)
    ports = [port for node in graph.walk() for port in node.out_ports if port.dtype in _WIDE]
    wanted = [port for port in ports if Demand.ORDER in demands[port]]
    entering = [
        port
        for port in wanted
        if (port.node in graph.inputs or _is_from_floats(port)) and _overflows(port, ranges)
    ]
    limits = {p: held_by(p.dtype).clipped(-_SATURATED, _SATURATED) for p in entering}
    ranges = Ranges(graph, {p: limits[p] for p in entering if demands[p] is not Demand.VALUE})
    computed = [p for p in wanted if p not in limits and _can_overflow(p) and _overflows(p, ranges)]
    for consumer in _readers_of_saturated_constants(ports, ranges, demands):
        _protect_reader(consumer, remedy)
    for port in entering:
        _protect_entry(port, demands[port])
    for port in computed:
        _guard_result(port)


def _overflows(port: OutPort, ranges: Ranges) -> bool:
    return not ranges.true(port).within(held_by(port.dtype))


def _is_from_floats(port: OutPort) -> bool:
    return isinstance(port.node.op, ops.Convert) and port.node.sources[0].dtype.is_float


def _can_overflow(port: OutPort) -> bool:
    op = port.node.op
    signs_differ = isinstance(op, ops.Convert) and port.dtype.is_unsigned
    return signs_differ or (isinstance(op, _CAN_OVERFLOW) and not moved_inputs(port.node))


def _convert_before_moving(given: OutPort) -> None:
    """Have floats be made of the input itself, since those have its true size."""
    paths: list[list[Node]] = [[]]
    for path in paths:
        port = path[-1].out_port() if path else given
        for node in [consumer.node for consumer in port.consumers]:
            op = node.op
            if isinstance(op, ops.Convert) and op.to.is_float and path:
                b = node.builder()
                y = b.add(op, given)
                for step in path:
                    y = b.add(step.op, y, *step.sources[1:])
                node.out_port().redirect(y)
            elif not path and isinstance(op, ops.Comparison) and _has_a_small_constant(node):
                for consumer in node.in_ports:
                    consumer.insert(ops.Convert(to=DType.f32))
            elif (
                len(node.out_ports) == 1
                and moved_inputs(node) == [port]
                and type(op) is not ops.Pad
            ):
                paths.append([*path, node])
    given.node.graph.prune()


def _has_a_small_constant(node: Node) -> bool:
    tensors = (port.constant for port in node.sources)
    return any(t is not None and of_tensor(t).magnitude < EXACT_IN_F32 for t in tensors)


def _protect_entry(port: OutPort, demand: Demand) -> None:
    """For an input of the model, or integers that are made of floats."""
    node, consumers = port.node, [r for r in port.consumers if not r.node.op.reads_shape]
    b, consumers = (
        node.builder(),
        [consumer for consumer in consumers if not sees_true_size(consumer)],
    )
    x = Term(b, port)
    size = Term(b, node.sources[0] if node.in_ports else port).to(DType.f32)
    if demand is Demand.VALUE:
        safe = guarded(x, abs(size) >= 2**31, node, _CAUSE)
    else:
        limit = _SATURATED if Demand.INDEX in demand else EXACT_IN_F32 * 2
        safe = size.apply(ops.Clamp(min=-limit, max=limit)).to(port.dtype)
        if Demand.INDEX in demand and not node.in_ports:  # f32 has lost its last digits.
            safe += (x - safe) * (abs(size) < limit).to(port.dtype)
    reroute(port, consumers, safe.port)


def _guard_result(port: OutPort) -> None:
    """A result that has wrapped around is far from the same computed in floats."""
    node, consumers = port.node, port.consumers
    b, op = node.builder(), node.op
    y = Term(b, port)
    held = y.to(DType.i32).apply(ops.Barrier()).to(DType.f32)
    wrong = held < 0
    if port.dtype is not DType.u32 and not isinstance(op, ops.Convert | ops.BitwiseNot):
        apart = ~(abs(_in_floats(b, node) - held) < 2**30)
        wrong = wrong | apart if port.dtype.is_unsigned else apart
    reroute(port, consumers, guarded(y, wrong, node, _CAUSE).port)


def _in_floats(b: Builder, node: Node) -> Term:
    op = node.op
    x, *others = (
        Term(b, port).to(DType.f32) if index != 1 or isinstance(op, ops.Binary) else port
        for index, port in enumerate(node.sources)
    )
    assert isinstance(x, Term)
    if isinstance(op, ops.ShiftLeft):
        return x * Term(b, b.constant(2.0)).apply(ops.Power(), *others)
    return x.apply(op, *others)


def _readers_of_saturated_constants(
    ports: list[OutPort], ranges: Ranges, demands: Demands
) -> list[InPort]:
    """The runtime saturates constants, which is harmless while only their order counts."""
    saturated = [p for p in ports if p.constant is not None and _overflows(p, ranges)]
    seen, found = set(saturated), []
    for port in saturated:
        for consumer in port.consumers:
            node = consumer.node
            if demands.of(consumer) is not Demand.VALUE:
                continue
            if not (isinstance(node.op, _KEEP_ORDER) or port in moved_inputs(node)):
                found.append(consumer)
            elif not _is_bounded_again(node, ranges.true(port)):
                saturated += (p for p in node.out_ports if p not in seen)
                seen.update(node.out_ports)
    return found


def _is_bounded_again(node: Node, wide: Range) -> bool:
    """As where an exporter writes the limit of i64 for a Clip that has none."""
    least, greatest = DType.i32.limits
    if sum(port.constant is not None for port in node.sources) != 1:
        return False
    if isinstance(node.op, ops.Minimum):
        return wide.high > greatest and wide.low >= least
    return isinstance(node.op, ops.Maximum) and wide.low < least and wide.high <= greatest


def _protect_reader(consumer: InPort, remedy: str) -> None:
    node, port = consumer.node, consumer.source
    b, (least, greatest) = node.builder(), DType.i32.limits
    if (values := port.value) is None:
        x = Term(b, port)
        wrong = ~(abs(x.to(DType.f32)) < 2**31)
        consumer.connect(guarded(x, wrong, node, _CAUSE).port)
    elif isinstance(node.op, ops.Comparison):
        # The other side fits 32 bits, so it compares with such a constant as 0 does.
        y, consumers = node.out_port(), node.out_port().consumers
        sides = [values if other is consumer else np.zeros_like(values) for other in node.in_ports]
        fits = np.asarray((least <= values) & (values <= greatest))
        decided = np.asarray(node.op.evaluate(*sides) & ~fits)
        reroute(y, consumers, (Term(b, y) & fits | decided).port)
    else:
        cause = "it computes with integers beyond 32 bits, but OpenVINO's CPU plugin saturates them"
        raise UnsupportedError(cause, remedy).at(node=node.label)
