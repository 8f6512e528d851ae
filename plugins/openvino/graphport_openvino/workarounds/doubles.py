"""f64, which the CPU plugin holds as f32. The digits are given up, but not the range."""

from functools import reduce

import numpy as np

import graphport_ops as ops
from graphport import Constant, Context, DType, Graph, InPort, Node, OutPort, UnsupportedError
from graphport_openvino.analysis.dataflow import applies_weights, opaque_scalar, reroute
from graphport_openvino.analysis.value_ranges import Ranges
from graphport_openvino.workarounds.guards import guarded
from graphport_ops.terms import Term

_CAUSE = "an f64 value is beyond the range of f32, in which OpenVINO computes"
_LARGEST, _SMALLEST = DType.f32.largest, float(np.finfo(np.float32).tiny)
_CAN_OVERFLOW = (
    *(ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Power, ops.Exp, ops.Log),
    *(ops.Sinh, ops.Cosh, ops.ReduceSum, ops.ReduceMean, ops.ReduceProd, ops.CumSum),
    *(ops.ScatterND, ops.ScatterElements),
)
_ORDER_ONLY = ops.Comparison | ops.Maximum | ops.Minimum | ops.Select | ops.Pad


def protect(graph: Graph, context: Context, remedy: str) -> None:
    ports = [port for node in graph.walk() for port in node.out_ports if port.dtype is DType.f64]
    if not ports:
        return
    context.warn(f"{ports[0].node.label} is f64, which OpenVINO's CPU plugin computes as f32")
    ranges = Ranges(graph)
    risky = [port for port in ports if _can_overflow(port)]
    risky = [port for port in risky if ranges[port].magnitude > _LARGEST]
    outputs = [node.in_port() for node in graph.outputs if node.sources[0].dtype is DType.f64]
    outputs = [consumer for consumer in outputs if ranges[consumer.source].magnitude > _LARGEST]
    for port in ports:
        if isinstance(port.node.op, Constant):
            _protect_constant(port, remedy)
        elif port.node in graph.inputs:
            _guard_input(port)
    for port in risky:
        if port.consumer_count:
            _guard_result(port)
    for consumer in outputs:
        _guard_output(consumer)


def _can_overflow(port: OutPort) -> bool:
    return isinstance(port.node.op, _CAN_OVERFLOW) or applies_weights(port.node)


def _guard_input(port: OutPort) -> None:
    """What is beyond the range arrives as the last finite number, even if it was infinite."""
    b, consumers = port.node.builder(), []
    x = Term(b, port)
    for consumer in port.consumers:
        op = consumer.node.op
        if isinstance(op, ops.Convert) and op.to.is_float:
            y, users = consumer.node.out_port(), consumer.node.out_port().consumers
            narrow = x.to(DType.f32)
            reroute(y, users, (abs(narrow) >= _LARGEST).select(narrow * 2, narrow).to(op.to).port)
        elif not op.reads_shape:
            consumers.append(consumer)
    reroute(port, consumers, guarded(x, abs(x) >= _LARGEST, port.node, _CAUSE).port)
    b.graph.prune()


def _guard_result(port: OutPort) -> None:
    node, consumers = port.node, port.consumers
    b = node.builder()
    y = Term(b, port)
    wrong = abs(y) > _LARGEST
    if isinstance(node.op, ops.Divide):  # Both sides may have underflowed to 0.
        wrong = ~(abs(y) <= _LARGEST)
    if isinstance(node.op, ops.Elementwise):  # Infinite operands give what they gave in f64.
        wrong = reduce(Term.__and__, (abs(Term(b, x)) <= _LARGEST for x in node.sources), wrong)
    reroute(port, consumers, guarded(y, wrong, node, _CAUSE).port)


def _guard_output(consumer: InPort) -> None:
    """The runtime turns an infinity into the last finite number as it widens an output."""
    node: Node = consumer.node
    y = Term(node.builder(), consumer.source)
    cause = "an f64 output is infinite, which OpenVINO cannot return"
    consumer.connect(guarded(y, abs(y) > _LARGEST, node, cause).port)


def _protect_constant(port: OutPort, remedy: str) -> None:
    """The runtime saturates constants, so an infinite one has to overflow as the model runs."""
    values = port.node.op_as(Constant).tensor.array()
    sizes = np.abs(values)
    beyond = bool(((sizes > _LARGEST) & (sizes < np.inf)).any())
    vanishes = 0 < sizes.max(initial=0) < _SMALLEST
    for consumer in port.consumers:
        op = consumer.node.op
        scales = isinstance(op, ops.Multiply | ops.Divide) or applies_weights(consumer.node)
        if (beyond and not isinstance(op, _ORDER_ONLY)) or (vanishes and scales):
            cause = "it computes with a constant beyond the range of f32, which is all OpenVINO has"
            raise UnsupportedError(cause, remedy).at(node=consumer.node.label)
    if (infinite := sizes > _LARGEST).any():
        b, consumers = port.node.builder(), port.consumers
        ends = np.where(infinite, np.sign(values) * _LARGEST, 0).astype(np.float32)
        y = (opaque_scalar(b) * ends).to(DType.f64) + np.where(infinite, 0, values)
        reroute(port, consumers, y.port)
