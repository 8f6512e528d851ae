"""Removing nodes whose output is one of their inputs."""

import numpy as np

import graphport_ops as ops
from graphport import CLEANUP, Context, Graph, Node, OutPort, graph_pass

_CHECKED_ELEMENTS = 4096


@graph_pass("no-ops", phase="front", group=CLEANUP, run_after=["constant-folding"])
def no_ops(graph: Graph, context: Context) -> None:
    """Remove nodes that change nothing, such as a multiplication by 1."""
    for node in graph.changed_nodes("no-ops"):
        if len(node.out_ports) == 1 and node.in_ports and node.is_used:
            if (source := _passed_through(node)) is not None:
                node.replace_with(source)


def _passed_through(node: Node) -> OutPort | None:
    op, sources, result = node.op, node.sources, node.out_port()
    x = sources[0]
    match op:
        case ops.Add() | ops.Multiply():
            neutral = 0 if isinstance(op, ops.Add) else 1
            pairs = (sources, sources[::-1])
            return next((a for a, c in pairs if _is_neutral(c, neutral, a, result)), None)
        case ops.Subtract():
            unchanged = _is_neutral(sources[1], 0, x, result)
        case ops.Divide() | ops.Power():
            unchanged = _is_neutral(sources[1], 1, x, result)
        case ops.Identity() | ops.Split():
            unchanged = True
        case ops.Convert():
            unchanged = op.to is x.dtype
        case ops.Transpose():
            unchanged = list(op.order) == sorted(op.order)
        case ops.Concat():
            unchanged = len(sources) == 1
        case ops.Pad():
            unchanged = _all_equal(sources[1], 0) and _all_equal(sources[2], 0)
        case ops.Tile():
            unchanged = _all_equal(sources[1], 1)
        case ops.Squeeze() | ops.Unsqueeze() | ops.Reduce():
            unchanged = sources[1].type.size == 0
        case ops.DepthToSpace() | ops.SpaceToDepth():
            unchanged = op.block_size == 1
        case ops.Slice():
            unchanged = _all_equal(sources[3], 1) and _keeps_shape(x, result)
        case ops.Reshape() | ops.Broadcast():
            unchanged = _keeps_shape(x, result)
        case _:
            unchanged = False
    return x if unchanged else None


def _keeps_shape(x: OutPort, result: OutPort) -> bool:
    may_change = x.node.graph.resizable and x.shape != ()
    return x.shape is not None and x.shape == result.shape and not may_change


def _all_equal(port: OutPort, number: int) -> bool:
    tensor = port.constant
    if tensor is None or tensor.size > _CHECKED_ELEMENTS:
        return False
    return bool(np.all(tensor.array() == number))


def _is_neutral(constant: OutPort, number: int, x: OutPort, result: OutPort) -> bool:
    """Whether the constant is all `number`, and does not broadcast `x` to another shape."""
    if not _all_equal(constant, number):
        return False
    if constant.type.size == 1:
        return constant.shape == () or (x.shape is not None and constant.rank <= x.rank)
    return _keeps_shape(x, result)
