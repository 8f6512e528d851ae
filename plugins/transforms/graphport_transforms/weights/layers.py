"""Layers that are linear in their input, and how scales and shifts change their weights."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import graphport_ops as ops
from graphport import Array, Builder, DType, Node, OutPort, Tensor
from graphport_transforms.weights.channels import per_channel

KINDS = (ops.Convolution, ops.ConvolutionTranspose, ops.MatMul, ops.Gemm)
_COPIED_ELEMENTS = 128
"""Constants this small are merged when they are equal, so being shared says nothing of them."""


@dataclass(frozen=True)
class Layer:
    """A node's constant weights and bias. Changes give a new Layer, whose weights stay unread."""

    node: Node
    weights: Tensor
    bias: Array
    """One value for each output channel, or one for all."""
    shared: bool
    """Whether changing the weights would store them a second time."""

    @staticmethod
    def of(node: Node, uses: Counter[Tensor]) -> Layer | None:
        op, (x, weights, *biases) = node.op, node.sources
        tensor = weights.constant
        if tensor is None or tensor.dtype is not DType.f32 or not tensor.size or not x.shape:
            return None
        if not isinstance(op, ops.Grouped) and len(tensor.shape) != 2:
            return None
        # Runtimes treat a layer that reads quantized values as quantized itself.
        if isinstance(x.node.op, ops.Dequantize) or not node.is_used:
            return None
        shared = uses[tensor] > 1 and tensor.size > _COPIED_ELEMENTS
        layer = Layer(node, tensor, np.zeros(()), shared)
        if not biases:
            return layer
        bias = per_channel(biases[0], 1 + isinstance(op, ops.Gemm), -1, layer.outputs)
        if bias is None:
            return None
        return replace(layer, bias=bias * op.beta if isinstance(op, ops.Gemm) else bias)

    @property
    def groups(self) -> int:
        return self.node.op.groups if isinstance(self.node.op, ops.Grouped) else 1

    @property
    def _outputs_first(self) -> bool:
        op = self.node.op
        if isinstance(op, ops.MatMul | ops.Gemm):
            return op.transpose_b
        return isinstance(op, ops.Convolution)

    @property
    def inputs(self) -> int:
        first, second = self.weights.shape[:2]
        return second * self.groups if self._outputs_first else first

    @property
    def outputs(self) -> int:
        first, second = self.weights.shape[:2]
        return first if self._outputs_first else second * self.groups

    @property
    def input_axis(self) -> int:
        op, rank = self.node.op, self.node.sources[0].rank
        if isinstance(op, ops.MatMul | ops.Gemm):
            return max(rank - 1 - op.transpose_a, 0)
        return 1

    @property
    def output_axis(self) -> int:
        return 1 if isinstance(self.node.op, ops.Grouped) else self.node.out_port().rank - 1

    @property
    def holds_bias(self) -> bool:
        """Whether one node can add a bias too. For matrices, that node is a Gemm."""
        return isinstance(self.node.op, ops.Grouped) or self.node.sources[0].rank == 2

    @property
    def is_unpadded(self) -> bool:
        """Whether every weight meets an input value at every position, and never padding."""
        op = self.node.op
        if not isinstance(op, ops.Convolution):
            return not isinstance(op, ops.ConvolutionTranspose)
        if op.auto_pad != "explicit":
            return all(size == 1 for size in self.weights.shape[2:])
        return not any((*op.pads_begin, *op.pads_end))

    def scaling_outputs(self, scale: Array, shift: Array) -> Layer:
        changed = self._scaled(scale, self._outputs_first)
        return replace(changed, bias=self.bias * scale + shift)

    def scaling_inputs(self, scale: Array) -> Layer:
        return self._scaled(scale, not self._outputs_first)

    def shifting_inputs(self, shift: Array) -> Layer:
        """This reads the weights, and keeps only their sums."""
        op, shifts = self.node.op, np.broadcast_to(shift, self.inputs).reshape(self.groups, -1)
        formula = "goik,gi->go" if self._outputs_first else "giok,gi->go"
        sums = np.einsum(formula, self.weights.array().reshape(self._grouped_shape), shifts)
        alpha = op.alpha if isinstance(op, ops.Gemm) else 1
        return replace(self, bias=self.bias + alpha * sums.reshape(-1))

    def reordering_inputs(self, order: Array) -> Layer:
        """For a layer of one group, whose channel i was channel `order[i]` of its new input."""
        axis = int(self._outputs_first)
        return self._with_weights(lambda weights: weights.take(np.argsort(order), axis))

    def build(self, b: Builder, x: OutPort) -> OutPort:
        op, weights = self.node.op, self.node.sources[1]
        if self.weights is not weights.constant:
            weights = b.constant(self.weights, name=weights.node.name)
        biases = [np.full(self.outputs, self.bias, np.float32)] if self.bias.any() else []
        if isinstance(op, ops.Gemm):
            op = op.replace(beta=1.0)
        elif isinstance(op, ops.MatMul) and biases:
            if not self.holds_bias:
                return b.add(ops.Add(), b.add(op, x, weights, name=self.node.name), *biases)
            op = ops.Gemm(**op.attributes)
        return b.add(op, x, weights, *biases, name=self.node.name)

    @property
    def _grouped_shape(self) -> tuple[int, ...]:
        first, second = self.weights.shape[:2]
        return self.groups, first // self.groups, second, -1

    def _scaled(self, scale: Array, along_first: bool) -> Layer:
        if np.all(scale == 1):
            return self
        shape, factors = self._grouped_shape, scale.astype(np.float32)
        if factors.size > 1:
            factors = factors.reshape(self.groups, *((-1, 1) if along_first else (1, -1)), 1)
        return self._with_weights(lambda w: (w.reshape(shape) * factors).reshape(w.shape))

    def _with_weights(self, change: Callable[[Array], Array]) -> Layer:
        old = self.weights
        return replace(self, weights=Tensor.computed(old.dtype, old.shape, change, old))
