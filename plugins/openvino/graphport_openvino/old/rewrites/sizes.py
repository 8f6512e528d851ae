"""Arithmetic on sizes, of which a runtime knows little while it reshapes a model."""

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Op, OutPort
from graphport_openvino.old.limits import BINARY
from graphport_openvino.old.queries import sizes
from graphport_openvino.old.rewrites import REWRITES
from graphport_ops import build

_KEEPING_SIGNS = (
    *(ops.Add, ops.Multiply, ops.Divide, ops.Concat, ops.Convert, ops.Floor),
    *(ops.Gather, ops.Slice, ops.Reshape, ops.Squeeze, ops.Unsqueeze),
)


def quotient_of_sizes(b: Builder, x: OutPort, y: OutPort) -> OutPort | None:
    """In floats of one shape. Below 2^24, dropping the fraction gives the quotient of integers."""
    shape = np.broadcast_shapes(sizes(x), sizes(y))
    if x.dtype is DType.f32 and x.dims == y.dims:
        return None

    def spread(port: OutPort) -> OutPort:
        port = build.cast(b, port, DType.f32)
        if port.dims == shape:
            return port
        places = np.broadcast_to(
            np.arange(np.prod(sizes(port), dtype=int)).reshape(sizes(port)), shape
        )
        return b.add(ops.Gather(), build.as_vector(b, port), places)

    return build.cast(b, b.add(ops.Divide(), spread(x), spread(y)), x.dtype)


@REWRITES.add(ops.Floor)
def floor_of_sizes(b: Builder, op: Op, x: OutPort) -> OutPort | None:
    if x.current_value is None or not _never_negative(x):
        return None
    return build.cast(b, build.cast(b, x, DType.i64), x.dtype)


def _never_negative(port: OutPort) -> bool:
    seen, pending = {port}, [port]
    while pending:
        port = pending.pop()
        op, sources = port.node.op, port.node.sources
        if (value := port.value) is not None:
            if (value < 0).any():
                return False
        elif isinstance(op, _KEEPING_SIGNS):
            fresh = set(sources if isinstance(op, (*BINARY, ops.Concat)) else sources[:1]) - seen
            seen |= fresh
            pending += fresh
        elif not isinstance(op, ops.ShapeOf):
            return False
    return True


def product_of_sizes(b: Builder, x: OutPort, axes: OutPort) -> OutPort | None:
    if x.current_value is None or x.rank != 1 or not axes.constant:
        return None
    total = b.add(ops.Gather(), x, [0])
    for index in range(1, sizes(x)[0]):
        total = b.add(ops.Multiply(), total, b.add(ops.Gather(), x, [index]))
    return total
