"""Weights that a conversion has rounded to a few bits."""

import numpy as np

from graphport import Array, Builder, DType, ModelError, Node, Op, OutPort, ShapeError, TensorType
from graphport_ops import build
from graphport_ops.checks import require_integer, same_dtype
from graphport_ops.operators.elementwise import Widen
from graphport_ops.operators.matrices import Gemm, MatMul
from graphport_ops.operators.quantization import scaled
from graphport_ops.operators.shaping import Reshape, Transpose


class Decompress(Op):
    """A matrix of weights, (steps - zero points) * scales. Inputs: steps, scales, zero points.

    The last two have an entry for each of some equal groups along `axis`. Unlike Dequantize, it
    stands for floats of the source, so verification gives the source these values too.
    """

    axis: int = 1
    to: DType = DType.f32

    @property
    def foldable(self) -> bool:
        return False

    def infer(self, steps: OutPort, scales: OutPort, zeros: OutPort) -> TensorType:
        require_integer(steps, "steps")
        same_dtype(steps, zeros)
        if not (scales.dtype.is_float and self.to.is_float):
            raise ModelError("its scales and its result must be floats")
        if self.axis not in (0, 1) or steps.rank != 2 or not steps.type.size:
            raise ShapeError("it needs a matrix of a fixed size, and one of its two axes")
        if scales.dims != zeros.dims or scales.rank != 2 or not scales.type.size:
            raise ShapeError("its scales and its zero points must be matrices of one size")
        other = 1 - self.axis
        if scales.dims[other] != steps.dims[other] or steps.type.size % scales.type.size:
            raise ShapeError("its scales do not divide the steps into equal groups")
        return TensorType(self.to, steps.shape)

    def evaluate(self, steps: Array, scales: Array, zeros: Array) -> Array:
        scales, zeros = (np.expand_dims(x, self.axis + 1) for x in (scales, zeros))
        shape = [-1 if axis == self.axis + 1 else n for axis, n in enumerate(scales.shape)]
        values = steps.astype(np.float32).reshape(shape)
        values -= zeros.astype(np.float32)
        values *= scales.astype(np.float32)
        return values.reshape(steps.shape).astype(self.to.numpy, copy=False)

    def decompose(self, b: Builder, steps: OutPort, scales: OutPort, zeros: OutPort) -> OutPort:
        if scales.dims[self.axis] == 1:
            return self.values(b, steps, scales, zeros)
        grouped, whole = ([n for n in p.dims if isinstance(n, int)] for p in (scales, steps))
        grouped.insert(self.axis + 1, -1)
        controls = (build.unsqueeze(b, port, [self.axis + 1]) for port in (scales, zeros))
        values = self.values(b, b.add(Reshape(), steps, grouped), *controls)
        return b.add(Reshape(), values, whole)

    def values(self, b: Builder, steps: OutPort, scales: OutPort, zeros: OutPort) -> OutPort:
        """The arithmetic, for inputs that broadcast."""
        if scales.dtype not in (self.to, DType.f32):
            scales = b.add(Widen(to=DType.f32), scales)
        return build.cast(b, scaled(b, steps, scales, zeros), self.to)

    def transpose(self, node: Node) -> Node | None:
        """Store the node's weights the other way round, if nothing but products read them."""
        consumers = node.out_port().consumers
        if not all(c.index == 1 and isinstance(c.node.op, MatMul | Gemm) for c in consumers):
            return None
        b = node.builder()
        inputs = (b.add(Transpose(order=(1, 0)), port) for port in node.sources)
        turned = b.add(self.replace(axis=1 - self.axis), *inputs, name=node.name)
        for consumer in consumers:
            product = consumer.node.op
            assert isinstance(product, MatMul | Gemm)
            consumer.node.op = product.replace(transpose_b=not product.transpose_b)
            consumer.connect(turned)
        node.graph.discard(node)
        return turned.node
