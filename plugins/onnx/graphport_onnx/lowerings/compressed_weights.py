"""Compressed weights, in the form that onnxruntime fuses with their product into MatMulNBits."""

from collections.abc import Callable
from functools import cache

import numpy as np

import graphport_ops as ops
from graphport import (
    Array,
    Context,
    DType,
    Graph,
    Node,
    Op,
    OutPort,
    Tensor,
    TensorType,
    graph_pass,
)
from graphport_onnx.opsets import opset_of
from graphport_onnx.workarounds import writes_onnx
from graphport_ops import build
from graphport_ops.terms import Term

_ROUNDS_ACTIVATIONS = (
    "onnxruntime also rounds to 8 bits what it multiplies by compressed weights, "
    "unless the session sets session.qdq_matmulnbits_accuracy_level to 1"
)


class ProductWeights(Op):
    """A Dequantize by columns, or by blocks within them, which no work-around takes apart."""

    block_size: int = 0

    @property
    def type_name(self) -> str:
        return "Dequantize"

    @property
    def foldable(self) -> bool:
        return False

    def infer(self, steps: OutPort, scales: OutPort, zeros: OutPort) -> TensorType:
        return TensorType(scales.dtype, steps.shape)


@graph_pass(
    "onnx-compressed-weights",
    phase="back",
    graph_condition=writes_onnx,
    run_before=["decompose"],
    nested=False,
)
def compressed_weights(graph: Graph, context: Context) -> None:
    """Write compressed weights as a DequantizeLinear that onnxruntime fuses with their MatMul.

    It fuses none that is shared or in a nested graph, and would expand those on every call. They
    become plain arithmetic, which it folds as it loads the model.
    """
    for node in graph.nodes(ops.Decompress):
        op = node.op_as(ops.Decompress)
        if _can_fuse(node, opset_of(context)) and (
            fused := op.transpose(node) if op.axis else node
        ):
            _dequantize(fused)
            context.note(_ROUNDS_ACTIVATIONS)
    _unpack_half_bytes(graph, cache(_packed), cache(_in_bytes))


def _can_fuse(node: Node, opset: int) -> bool:
    (steps, scales, _), y = node.sources, node.out_port()
    since = 21 if steps.dtype.bits == 4 else 13 if y.dtype is DType.f32 else 19
    return opset >= since and y.consumer_count == 1 and y.dtype in (DType.f32, scales.dtype)


def _unpack_half_bytes(
    graph: Graph, packed: Callable[[Tensor, int], Tensor], in_bytes: Callable[[Tensor], Tensor]
) -> None:
    """Old opsets have no 4-bit type, and old runtimes cannot cast it, so two steps share a byte."""
    for owner in graph.owners():
        for body in owner.op.bodies.values():
            edits = body.edits
            _unpack_half_bytes(body, packed, in_bytes)
            if body.edits != edits:
                owner.op = owner.op  # Tells the outer graph of the edit.
    for node in graph.nodes(ops.Decompress):
        b, axis = node.builder(), node.op_as(ops.Decompress).axis
        steps, _, zeros = (port.constant for port in node.sources)
        if steps and zeros and steps.dtype is DType.u4 and steps.shape[axis] % 2 == 0:
            pairs = Term(b, b.constant(packed(steps, axis))).apply(ops.Widen(to=DType.f32))
            high = (pairs * (1 / 16)).floor()
            halves = b.add(ops.Concat(axis=axis), (pairs - high * 16).port, high.port)
            node.in_port(0).connect(build.cast(b, halves, DType.u8))
            node.in_port(2).connect(b.constant(in_bytes(zeros)))
    graph.infer()


def _packed(steps: Tensor, axis: int) -> Tensor:
    """The first half of the axis in the low bits, and the second in the high ones."""

    def pack(array: Array) -> Array:
        low, high = np.split(array.astype(np.uint8), 2, axis)
        return np.asarray(low | high << 4)

    shape = [size // (1 + (index == axis)) for index, size in enumerate(steps.shape)]
    return Tensor.computed(DType.u8, shape, pack, steps)


def _in_bytes(tensor: Tensor) -> Tensor:
    return Tensor.computed(DType.u8, tensor.shape, np.asarray, tensor)


def _dequantize(node: Node) -> None:
    b, op, (steps, scales, zeros) = node.builder(), node.op_as(ops.Decompress), node.sources
    rows, groups = steps.dims[0], scales.dims[0]
    block_size = rows // groups if groups != 1 or steps.dtype.bits == 4 else 0
    assert isinstance(block_size, int)
    if not block_size:
        scales, zeros = (build.reshape(b, port, -1) for port in (scales, zeros))
    if scales.dtype is not op.to:
        scales = b.add(ops.Widen(to=op.to), scales)
    b.replace(node, b.add(ProductWeights(block_size=block_size), steps, scales, zeros))
