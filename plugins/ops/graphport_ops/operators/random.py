"""Random tensors. Each runtime has its own generator, so even seeded values differ."""

import math

from graphport import Builder, DType, Op, OutPort, TensorType
from graphport_ops import build
from graphport_ops.checks import checked_size, current_dims
from graphport_ops.operators.elementwise import Add, Cos, Log, Multiply, Sqrt, Subtract
from graphport_ops.operators.indexing import Gather


class Random(Op):
    """Base of random operators. The input is the shape."""

    dtype: DType = DType.f32
    seed: float | None = None
    random = True

    def infer(self, shape: OutPort) -> TensorType:
        sizes = current_dims(shape)
        return TensorType(self.dtype, None if sizes is None else tuple(map(checked_size, sizes)))


class RandomUniform(Random):
    low: float = 0.0
    high: float = 1.0


class RandomNormal(Random):
    mean: float = 0.0
    scale: float = 1.0

    def decompose(self, b: Builder, shape: OutPort) -> OutPort:
        # Box and Muller's transform. One draw serves both halves, so that they are independent
        # whatever the seed; 1 - u is never 0, so its logarithm is finite.
        pair = b.add(RandomUniform(seed=self.seed), build.vector(b, 2, shape))
        first, second = (b.add(Gather(), pair, index) for index in (0, 1))
        radius = b.add(Sqrt(), b.add(Multiply(), b.add(Log(), b.add(Subtract(), 1, first)), -2))
        normal = b.add(Multiply(), radius, b.add(Cos(), b.add(Multiply(), second, 2 * math.pi)))
        return build.cast(
            b, b.add(Add(), b.add(Multiply(), normal, self.scale), self.mean), self.dtype
        )
