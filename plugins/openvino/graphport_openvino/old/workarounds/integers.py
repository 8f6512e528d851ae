"""Integers, which the old runtimes cut to 32 bits, and often pass through f32."""

import numpy as np

import graphport_ops as ops
from graphport import (
    Context,
    DType,
    Graph,
    Node,
    OutPort,
    Parameter,
    Result,
    TensorType,
    UnsupportedError,
)
from graphport_openvino.analysis.dataflow import moved_inputs, reachable, reroute
from graphport_openvino.analysis.demands import Demand, Demands, sees_true_size
from graphport_openvino.analysis.value_ranges import EXACT_IN_F32, Ranges, held_by
from graphport_openvino.old.dialects import IR10, dialect_of
from graphport_openvino.old.workarounds.guards import guarded
from graphport_ops.terms import Term

_INEXACT = "an integer needs more than the 24 bits that this runtime keeps here"
_TOO_WIDE = "an integer needs more than the 32 bits that this runtime has"


def wide_inputs(graph: Graph, context: Context) -> None:
    """2021.4 drops the high bits of an i64 input before any layer could look at them."""
    if dialect_of(context) is not IR10:
        return
    wide = [node for node in graph.inputs if node.out_port().dtype is DType.i64]
    demands = Demands(graph, Ranges(graph))
    for node in [node for node in wide if _size_matters(node.out_port(), demands)]:
        _take_floats(node, demands)
        context.warn(
            f"the input '{node.name}' is f32 in this file, as 2021.4 would cut an i64 to 32 bits; "
            f"to feed integers that fit those, give --input '{node.name}{{i32}}'"
        )


def _size_matters(port: OutPort, demands: Demands) -> bool:
    consumers = port.consumers
    if any(isinstance(r.node.op, ops.Gather) and r.index == 1 for r in consumers):
        return False  # In a valid run, they are all small.
    return Demand.ORDER in demands[port] or any(map(sees_true_size, consumers))


def _take_floats(given: Node, demands: Demands) -> None:
    """Move the input's elements as floats, and make integers of them only where it must."""
    port, b = given.out_port(), given.builder()
    floats = b.add(ops.Convert(to=DType.f32), port)
    pending = [
        (consumer, floats) for consumer in port.consumers if consumer.node is not floats.node
    ]
    for consumer, x in pending:
        node, op = consumer.node, consumer.node.op
        if isinstance(op, ops.Convert) and op.to is DType.f32:
            b.replace(node, x)
        elif (
            moved_inputs(node) == [consumer.source]
            and consumer.index == 0
            and len(node.out_ports) == 1
        ):
            y = b.add(op, x, *node.sources[1:])
            pending += [(later, y) for later in node.out_port().consumers]
        elif demands.of(consumer) is Demand.VALUE:
            consumer.connect(_exact(Term(b, x), given).to(DType.i64).port)
        else:
            consumer.connect(_saturated(Term(b, x)).to(DType.i64).port)
    given.graph.prune()
    given.op = Parameter(type=TensorType(DType.f32, port.shape))


def _exact(x: Term, node: Node) -> Term:
    return _saturated(guarded(x, abs(x) - (EXACT_IN_F32 - 1), node, _INEXACT))


def _saturated(x: Term) -> Term:
    return x.apply(ops.Clamp(min=-EXACT_IN_F32, max=EXACT_IN_F32))


def exact_integers(graph: Graph, context: Context) -> None:
    ranges = Ranges(graph)
    demands = Demands(graph, ranges)
    of_2020 = dialect_of(context) is not IR10
    large = {
        port
        for node in graph.nodes()
        for port in node.out_ports
        if port.dtype.is_integer and (port.current_value is None or port.constant is not None)
        if ranges[port].magnitude >= EXACT_IN_F32
    }
    for node in list(graph.nodes()):
        op, sources = node.op, node.sources
        if isinstance(op, ops.Comparison) and large.issuperset(sources):
            _compare_as_floats(node)
        elif isinstance(op, Result) and of_2020 and _is_fed(sources[0]):
            if sources[0] in large and sources[0].dtype is DType.i32:
                x = Term(node.builder(), sources[0]).to(DType.f32)
                node.in_port().connect(_exact(x, node).to(DType.i32).port)
        elif isinstance(op, ops.Convert) and op.to is DType.u8:
            _make_bytes(node, ranges)
        elif node.out_ports and (y := node.out_port()) in large and y.dtype is DType.i64:
            if Demand.ORDER in demands[y] and not ranges.true(y).within(held_by(y.dtype)):
                _fit_32_bits(y, demands)
    if of_2020:
        _widen_inner_bytes(graph)


def _widen_inner_bytes(graph: Graph) -> None:
    """The runtimes of 2020 convert to bytes only at an output."""
    outputs = [node.in_port() for node in graph.outputs if node.sources[0].dtype is DType.u8]
    for node in graph.nodes(ops.Convert):
        if node.out_port().dtype is DType.u8:
            node.op = ops.Convert(to=DType.i32)
    graph.infer()
    for port in outputs:
        if port.source.dtype is not DType.u8:
            port.insert(ops.Convert(to=DType.u8))


def _is_fed(port: OutPort) -> bool:
    """Other integers were floats before, so f32 holds them."""
    return any(
        isinstance(p.node.op, Parameter) for p in reachable([port], lambda p: moved_inputs(p.node))
    )


def _compare_as_floats(node: Node) -> None:
    """As the runtime does. That is right, unless both sides round to one large number."""
    b = node.builder()
    x, y = (Term(b, port).to(DType.f32) for port in node.sources)
    unsure = (x.equals(y) & (abs(x) >= EXACT_IN_F32)).to(DType.f32)
    b.replace(node, guarded(x - y, unsure, node, _INEXACT).apply(node.op, 0).port)


def _make_bytes(node: Node, ranges: Ranges) -> None:
    """An output of bytes is handed out as f32, and the conversion to bytes is dropped."""
    (port,), b = node.sources, node.builder()
    if port.dtype.is_float:
        node.in_port().insert(ops.Convert(to=DType.i32))
    elif not ranges[port].within(held_by(DType.u8)):
        x = Term(b, port).to(DType.f32)
        x = x if ranges[port].is_small else _exact(x, node)
        node.in_port().connect((x - (x / 256).floor() * 256).to(DType.i32).port)


def _fit_32_bits(port: OutPort, demands: Demands) -> None:
    node = port.node
    if (tensor := port.constant) is not None:
        if any(demands.of(r) is Demand.VALUE and moved_inputs(r.node) for r in port.consumers):
            consumer = next(r for r in port.consumers if demands.of(r) is Demand.VALUE)
            remedy = "Convert to ONNX, or cut that part off with --input or --output."
            raise UnsupportedError(_TOO_WIDE, remedy).at(node=consumer.node.label)
        consumers = [r for r in port.consumers if demands.of(r) is Demand.ORDER]
        limited = np.clip(tensor.array(), -(2**30), 2**30)
        reroute(port, consumers, node.builder().constant(limited))
    elif isinstance(node.op, ops.Convert) and node.sources[0].dtype.is_float:
        x = Term(node.builder(), node.sources[0])
        if demands[port] is Demand.VALUE:
            node.in_port().connect(guarded(x, abs(x) - (2**31 - 128), node, _TOO_WIDE).port)
        else:
            node.in_port().connect(_saturated(x).port)
