"""A decoder reads every weight for each token, so their size decides its speed."""

from functools import cache

import numpy as np

import graphport_ops as ops
from graphport import Constant, Context, DType, Graph, InPort, Tensor, graph_pass
from graphport_openvino.analysis.dataflow import attends_to_state
from graphport_openvino.lowerings import writes_ir11

_LEAST = 1 << 16
_SAMPLE = 256


def _is_decoder(graph: Graph, context: Context) -> bool:
    return writes_ir11(graph, context) and attends_to_state(graph)


@graph_pass(
    "ir-half-weights",
    phase="back",
    graph_condition=_is_decoder,
    run_after=["decompose"],
    run_before=["ir-branch-results"],
    nested=False,
)
def half_weights(graph: Graph, context: Context) -> None:
    """In a decoder with state, store the matrices that 16 bits hold exactly in those."""
    narrow_type = cache(_narrow_type)
    for node in graph.nodes(Constant):
        tensor, readers = node.op_as(Constant).tensor, node.out_port().consumers
        large = tensor.dtype is DType.f32 and len(tensor.shape) == 2 and tensor.size >= _LEAST
        if not large or not all(map(_takes_weights, readers)) or not (dtype := narrow_type(tensor)):
            continue
        # The runtime computes from 16 bits only if each row belongs to one output.
        turns = all(c.node.op.attributes.get("transpose_b") is False for c in readers)
        shape, change = (tensor.shape[::-1], np.transpose) if turns else (tensor.shape, np.asarray)
        b = node.builder()
        stored = b.constant(Tensor.computed(dtype, shape, change, tensor), name=f"{node.name}/16")
        for consumer in readers if turns else ():
            consumer.node.op = consumer.node.op.replace(transpose_b=True)
        b.replace(node, b.add(ops.Widen(to=DType.f32), stored))


def _takes_weights(consumer: InPort) -> bool:
    return isinstance(consumer.node.op, ops.MatMul if consumer.index else ops.Gather)


def _narrow_type(tensor: Tensor) -> DType | None:
    values = tensor.array().reshape(-1)
    for dtype in (DType.bf16, DType.f16):
        with np.errstate(over="ignore"):
            if all(np.array_equal(x.astype(dtype.numpy), x) for x in (values[:_SAMPLE], values)):
                return dtype
    return None
