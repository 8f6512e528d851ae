"""Operators that only the old targets make. Each decomposes into the one that it stands for."""

from typing import ClassVar

import numpy as np

import graphport_ops as ops
from graphport import Builder, DType, Op, OutPort, TensorType


class GatherFromStart(ops.Gather, same_meaning=True):
    """A Gather that is given no negative index."""

    def decompose(self, b: Builder, x: OutPort, indices: OutPort) -> OutPort:
        return b.add(ops.Gather(axis=self.axis), x, indices)


class RuntimeCheck(Op):
    """Gives the f32 [[0]] for the i32 [0]. [TRIPS] fails the run, as a bad index or length."""

    TRIPS: ClassVar[int] = 2

    def infer(self, signal: OutPort) -> TensorType:
        return TensorType(DType.f32, (1, 1))

    def decompose(self, b: Builder, signal: OutPort) -> OutPort:
        zero = np.zeros((1, 1), np.float32)
        return b.add(ops.ScatterElements(), zero, b.add(ops.Unsqueeze(), signal, [0]), zero)
