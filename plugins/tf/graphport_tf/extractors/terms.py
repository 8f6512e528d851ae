"""Arithmetic notation for ports, for the extractors that spell out a formula."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import graphport_ops as ops
from graphport import Builder, DType, Op, Operand, OutPort
from graphport_ops import build

Value: TypeAlias = "Term | Operand"


@dataclass(frozen=True, eq=False)
class Term:
    """A port whose operators add nodes. `/` truncates integers, as `Divide` does."""

    b: Builder
    port: OutPort

    def apply(self, op: Op, *others: Value) -> Term:
        return self._node(op, self, *others)

    def _node(self, op: Op, *inputs: Value) -> Term:
        return Term(self.b, self.b.add(op, *(i.port if isinstance(i, Term) else i for i in inputs)))

    def __add__(self, other: Value) -> Term:
        return self.apply(ops.Add(), other)

    def __sub__(self, other: Value) -> Term:
        return self.apply(ops.Subtract(), other)

    def __rsub__(self, other: float) -> Term:
        return self._node(ops.Subtract(), other, self)

    def __mul__(self, other: Value) -> Term:
        return self.apply(ops.Multiply(), other)

    def __truediv__(self, other: Value) -> Term:
        return self.apply(ops.Divide(), other)

    def __rtruediv__(self, other: float) -> Term:
        return self._node(ops.Divide(), other, self)

    def __mod__(self, other: Value) -> Term:
        return self.apply(ops.FloorMod(), other)

    def __neg__(self) -> Term:
        return self.apply(ops.Negative())

    def __abs__(self) -> Term:
        return self.apply(ops.Abs())

    def __lt__(self, other: Value) -> Term:
        return self.apply(ops.Less(), other)

    def __le__(self, other: Value) -> Term:
        return self.apply(ops.LessEqual(), other)

    def __gt__(self, other: Value) -> Term:
        return self.apply(ops.Greater(), other)

    def __ge__(self, other: Value) -> Term:
        return self.apply(ops.GreaterEqual(), other)

    def __and__(self, other: Value) -> Term:
        return self.apply(ops.LogicalAnd(), other)

    def __or__(self, other: Value) -> Term:
        return self.apply(ops.LogicalOr(), other)

    def equals(self, other: Value) -> Term:
        return self.apply(ops.Equal(), other)

    def select(self, if_true: Value, if_false: Value) -> Term:
        return self.apply(ops.Select(), if_true, if_false)

    def at_least(self, other: Value) -> Term:
        return self.apply(ops.Maximum(), other)

    def at_most(self, other: Value) -> Term:
        return self.apply(ops.Minimum(), other)

    def floor(self) -> Term:
        return self.apply(ops.Floor())

    def ceil(self) -> Term:
        return self.apply(ops.Ceiling())

    def sum(self, axis: int, keep_dims: bool = False) -> Term:
        return self.apply(ops.ReduceSum(keep_dims=keep_dims), [axis])

    def take(self, indices: Value, axis: int = 0) -> Term:
        return self.apply(ops.Gather(axis=axis), indices)

    def to(self, dtype: DType) -> Term:
        return Term(self.b, build.cast(self.b, self.port, dtype))

    def unsqueeze(self, axes: Sequence[int]) -> Term:
        return Term(self.b, build.unsqueeze(self.b, self.port, axes))

    def size(self, axis: int) -> Term:
        return Term(self.b, build.size(self.b, self.port, axis))

    def count_up(self) -> Term:
        """0, 1, ... up to this scalar."""
        return self._node(ops.Range(), 0, self, 1)
