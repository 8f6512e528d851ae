"""The steps of an unrolled LSTM, in the form that the runtime joins into one layer."""

import graphport_ops as ops
from graphport import Builder, Match, OutPort, patterns, replacement
from graphport_openvino.ir.native import Native
from graphport_openvino.lowerings import writes_ir11


def _through(port: OutPort | None, *kinds: type[ops.Elementwise]) -> OutPort | None:
    """The end of a row of these operators that keeps the shape, and that nothing else reads."""
    for kind in kinds:
        if port is None or port.consumer_count != 1:
            return None
        node = port.consumers[0].node
        if not isinstance(node.op, kind) or node.out_port().shape != port.shape:
            return None
        port = node.out_port()
    return port


def _splits_gates(first: OutPort) -> bool:
    """Whether the parts are TensorFlow's gates: input, candidate, forget with a bias, and output.

    Given a Split into gates of another order, the runtime fails or computes wrong values.
    """
    node = first.node
    if len(node.out_ports) != 4 or len({port.shape for port in node.out_ports}) != 1:
        return False
    admit, candidate, retain, emit = node.out_ports
    admitted = _through(admit, ops.Sigmoid, ops.Multiply)
    cell = _through(retain, ops.Add, ops.Sigmoid, ops.Multiply, ops.Add)
    return (
        cell is not None
        and admitted is _through(candidate, ops.Tanh, ops.Multiply)
        and cell is _through(admitted, ops.Add)
        and _through(emit, ops.Sigmoid, ops.Multiply) is not None
    )


@replacement(
    "ir-unrolled-lstm",
    patterns.op(ops.Split, patterns.value("gates"), patterns.constant(), where=_splits_gates),
    phase="back",
    graph_condition=writes_ir11,
)
def unrolled_lstm(b: Builder, match: Match) -> list[OutPort]:
    """Cut the gates of an LSTM step with Split, which the runtime recognizes the step by."""
    types = [port.type for port in match.root.out_ports]
    split = Native(layer_type="Split", version=1, data=[("num_splits", 4)], types=types)
    return b.add_node(split, match["gates"], match.root.op_as(ops.Split).axis).out_ports
