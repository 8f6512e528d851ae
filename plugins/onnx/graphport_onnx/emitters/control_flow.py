"""If and Loop."""

import numpy as np

import graphport_ops as ops
from graphport import DType, Node, OutPort, TensorType, emitter
from graphport_onnx.emitter import Input, NodeWriter, Value


@emitter(ops.If)
def if_(e: NodeWriter, op: ops.If, condition: OutPort, *values: OutPort) -> list[Value]:
    first, second = (e.body(body, (), values) for body in (op.then_body, op.else_body))
    return e.nodes(
        "If", len(op.then_body.outputs), condition, then_branch=first, else_branch=second
    )


@emitter(ops.Loop)
def loop(
    e: NodeWriter, op: ops.Loop, trips: OutPort, condition: OutPort, *values: OutPort
) -> list[Value]:
    iteration, *carried = op.body.inputs[: 1 + op.carried]
    formal: list[Node | TensorType] = [iteration, TensorType(DType.boolean, ()), *carried]
    body = e.body(op.body, formal, values[op.carried :])
    inputs = (_trip_limit(e, trips), condition, *values[: op.carried])
    return e.nodes("Loop", len(op.body.outputs) - 1, *inputs, body=body)


def _trip_limit(e: NodeWriter, trips: OutPort) -> Input:
    """ONNX has no limit when the input is omitted, and runs no iteration for a negative one."""
    if (known := trips.ints()) is not None:
        return trips if known[0] >= 0 else None
    unlimited = e.node("Less", trips, np.array(0, np.int64))
    return e.node("Where", unlimited, np.array(2**63 - 1, np.int64), trips)
