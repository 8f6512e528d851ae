"""Divisions whose last digit matters."""

import numpy as np

import graphport_ops as ops
from graphport import Context, DType, Graph, InPort, Node, OutPort
from graphport_openvino.analysis.dataflow import insert_barrier, is_weight
from graphport_openvino.analysis.discontinuities import before_discontinuities
from graphport_openvino.workarounds import defect, float_forms, late_pass
from graphport_openvino.workarounds.guards import guarded
from graphport_ops.terms import Term

_COUNTS = np.arange(1, 64, dtype=np.float32)
_ARITHMETIC = ops.Add | ops.Subtract | ops.Multiply
_SIGNED = np.float32(0.1668), np.int8(0)


@defect(
    "divides by multiplying with the reciprocal, so the floor of 41 / 41 is 0",
    lambda x, y: (x / y).floor(),
    *(_COUNTS, _COUNTS),
)
@defect(
    "merges factors and sums, which then round otherwise",
    lambda x: [(x * 0.1 * 30).floor(), (x * 0.7 - 7).apply(ops.Sign())],
    _COUNTS,
)
@defect(
    "scales a zero point on its own, so that it does not stand for exactly 0",
    lambda x: x.apply(ops.Dequantize(), np.float32(0.1188), np.uint8(100)).equals(0),
    np.array([99, 100], np.uint8),
)
@defect(
    "merges a scale into the quantizer before it, whose step 0 then is not exactly 0",
    lambda x: (-x).apply(ops.Quantize(), *_SIGNED).apply(ops.Dequantize(), *_SIGNED).equals(0),
    [0.01, 1.0],
    dynamic=True,
)
@late_pass("ir-exact-division", nested=False)
def exact_division(graph: Graph, context: Context) -> None:
    """Round quotients, products and sums as the source does, if a jump depends on them."""
    ports = before_discontinuities(graph)
    nodes = {port.node for port in ports}
    for port in ports:
        node = port.node
        if isinstance(node.op, _ARITHMETIC):
            for consumer in port.consumers:
                if consumer.node in nodes and _would_merge(node, consumer):
                    insert_barrier(consumer)
    # Before another quantizer, a barrier would keep the layers between from running in 8 bits.
    for port in (
        before_discontinuities(graph, but=(ops.Round,)) if any(map(_is_centred, ports)) else ()
    ):
        for consumer in port.consumers if _is_centred(port) else ():
            insert_barrier(consumer)
    for node in [port.node for port in ports if isinstance(port.node.op, ops.Divide)]:
        if not (float_forms.is_power_of_two(node.sources[1]) or _changes_base(node)):
            _replace(node, float_forms.quotient(*_operands(node)))


def _is_centred(port: OutPort) -> bool:
    """Whether these are quantized steps less their zero point, if they have one."""
    node = port.node
    if isinstance(node.op, ops.Widen):
        is_scaled = all(isinstance(each.node.op, ops.Multiply) for each in port.consumers)
        return is_scaled and node.sources[0].dtype.is_integer and not is_weight(port)
    widened = all(isinstance(source.node.op, ops.Widen) for source in node.sources)
    return isinstance(node.op, ops.Subtract) and widened and not is_weight(node.sources[0])


def _changes_base(division: Node) -> bool:
    """The last digit of a logarithm differs between runtimes as it is."""
    x, y = division.sources
    return isinstance(x.node.op, ops.Log) and y.constant is not None


def _would_merge(first: Node, consumer: InPort) -> bool:
    """Two steps with constants become one, and a product and a sum one instruction."""
    second = consumer.node
    if not isinstance(second.op, _ARITHMETIC):
        return False
    if isinstance(first.op, ops.Multiply):
        if any(map(float_forms.is_power_of_two, first.sources)):
            return False
        if not isinstance(second.op, ops.Multiply):
            return True
    return all(any(p.constant is not None for p in node.sources) for node in (first, second))


@defect(
    "takes the remainder of floats from a rounded quotient, so that of 6 and 0.6 is 0",
    lambda x, y: [x % y, x.apply(ops.Mod(), y)],
    *([6.0, -1e8], [0.6, 3.0]),
)
@defect("gives NaN for a remainder by infinity", lambda x, y: x % y, [3.0], [np.inf])
@late_pass("ir-exact-remainder")
def exact_remainder(graph: Graph, context: Context) -> None:
    """Spell out the remainder of floats, which has no rounding error in the source."""
    for node in graph.nodes(ops.Mod, ops.FloorMod):
        if node.out_port().dtype.is_float and not float_forms.is_power_of_two(node.sources[1]):
            _replace(node, _remainder(node, *_operands(node)))


def _remainder(node: Node, x: Term, y: Term) -> Term:
    size, left = abs(y), abs(x)
    for _ in range(3):  # Each round removes 22 bits of the quotient.
        left = float_forms.rest(left, (left / size).apply(ops.Round()), size)
        left = float_forms.in_memory(left)
    left = (left < 0).select(left + size, left)
    left = (abs(x) < size).select(x, left * x.apply(ops.Sign()))
    if isinstance(node.op, ops.FloorMod):
        left = (left.apply(ops.Sign()) * y < 0).select(left + y, left)
    regular = (abs(x) <= DType.f32.largest) & (size > 0) & (abs(x) >= size)
    vast = (abs(x) > size * 2.0**64) | (abs(x) > 2.0**112)
    return guarded(left, regular & vast, node, "the quotient is too large for OpenVINO's remainder")


def _operands(node: Node) -> list[Term]:
    """The runtime computes every float as f32."""
    b = node.builder()
    return [Term(b, port).to(DType.f32) for port in node.sources]


def _replace(node: Node, result: Term) -> None:
    result.b.replace(node, result.to(node.out_port().dtype).port)
