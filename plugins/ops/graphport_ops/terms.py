"""Arithmetic notation for ports, for extractors and decompositions that spell out a formula."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeAlias

from graphport import Builder, DType, Op, Operand, OutPort
from graphport_ops import build
from graphport_ops.operators import elementwise
from graphport_ops.operators.indexing import Gather
from graphport_ops.operators.movement import Split
from graphport_ops.operators.reductions import ReduceSum
from graphport_ops.operators.shaping import Range, Transpose

__all__ = ["Term"]

Value: TypeAlias = "Term | Operand"


@dataclass(frozen=True, eq=False)
class Term:
    """A port whose operators add nodes. `/` truncates integers, as `Divide` does."""

    b: Builder
    port: OutPort

    __array_ufunc__ = None  # Or an array on the left would make a Term for each of its elements.

    def apply(self, op: Op, *others: Value) -> Term:
        return self._node(op, self, *others)

    def _node(self, op: Op, *inputs: Value) -> Term:
        return Term(self.b, self.b.add(op, *(i.port if isinstance(i, Term) else i for i in inputs)))

    def __add__(self, other: Value) -> Term:
        return self.apply(elementwise.Add(), other)

    def __sub__(self, other: Value) -> Term:
        return self.apply(elementwise.Subtract(), other)

    def __rsub__(self, other: Operand) -> Term:
        return self._node(elementwise.Subtract(), other, self)

    def __mul__(self, other: Value) -> Term:
        return self.apply(elementwise.Multiply(), other)

    def __truediv__(self, other: Value) -> Term:
        return self.apply(elementwise.Divide(), other)

    def __rtruediv__(self, other: Operand) -> Term:
        return self._node(elementwise.Divide(), other, self)

    def __mod__(self, other: Value) -> Term:
        return self.apply(elementwise.FloorMod(), other)

    def __neg__(self) -> Term:
        return self.apply(elementwise.Negative())

    def __abs__(self) -> Term:
        return self.apply(elementwise.Abs())

    def __lt__(self, other: Value) -> Term:
        return self.apply(elementwise.Less(), other)

    def __le__(self, other: Value) -> Term:
        return self.apply(elementwise.LessEqual(), other)

    def __gt__(self, other: Value) -> Term:
        return self.apply(elementwise.Greater(), other)

    def __ge__(self, other: Value) -> Term:
        return self.apply(elementwise.GreaterEqual(), other)

    def __eq__(self, other: Value) -> Term:  # type: ignore[override]
        return NotImplemented if other is None else self.equals(other)

    def __ne__(self, other: Value) -> Term:  # type: ignore[override]
        return NotImplemented if other is None else self.apply(elementwise.NotEqual(), other)

    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a Term is neither true nor false until the model runs; "
            "use select, &, | and ~, or test 'is None'"
        )

    def __and__(self, other: Value) -> Term:
        return self.apply(elementwise.LogicalAnd(), other)

    def __or__(self, other: Value) -> Term:
        return self.apply(elementwise.LogicalOr(), other)

    def __invert__(self) -> Term:
        return self.apply(elementwise.LogicalNot())

    def equals(self, other: Value) -> Term:
        return self.apply(elementwise.Equal(), other)

    def select(self, if_true: Value, if_false: Value) -> Term:
        return self.apply(elementwise.Select(), if_true, if_false)

    def at_least(self, other: Value) -> Term:
        return self.apply(elementwise.Maximum(), other)

    def at_most(self, other: Value) -> Term:
        return self.apply(elementwise.Minimum(), other)

    def floor(self) -> Term:
        return self.apply(elementwise.Floor())

    def ceil(self) -> Term:
        return self.apply(elementwise.Ceiling())

    def sum(self, axis: int, keep_dims: bool = False) -> Term:
        return self.apply(ReduceSum(keep_dims=keep_dims), [axis])

    def take(self, indices: Value, axis: int = 0) -> Term:
        return self.apply(Gather(axis=axis), indices)

    def to(self, dtype: DType) -> Term:
        return Term(self.b, build.cast(self.b, self.port, dtype))

    def widened(self) -> Term:
        """Half-precision floats as f32, for formulas that would lose digits in them."""
        return self.to(DType.f32) if self.port.dtype in (DType.f16, DType.bf16) else self

    def split(self, sizes: Sequence[int], axis: int) -> list[Term]:
        parts = self.b.add_node(Split(axis=axis), self.port, list(sizes)).out_ports
        return [Term(self.b, port) for port in parts]

    def unsqueeze(self, axes: Sequence[int]) -> Term:
        return Term(self.b, build.unsqueeze(self.b, self.port, axes))

    def reshape(self, *sizes: Term | OutPort | int) -> Term:
        parts = (size.port if isinstance(size, Term) else size for size in sizes)
        return Term(self.b, build.reshape(self.b, self.port, *parts))

    def transpose(self, *order: int) -> Term:
        return self.apply(Transpose(order=order))

    def along_axis(self, axis: int, rank: int) -> Term:
        """This vector, shaped to broadcast along one axis of a tensor of this rank."""
        return Term(self.b, build.along_axis(self.b, self.port, axis, rank))

    def shape(self, axes: Sequence[int] | None = None) -> Term:
        return Term(self.b, build.shape(self.b, self.port, axes))

    def size(self, axis: int) -> Term:
        return Term(self.b, build.size(self.b, self.port, axis))

    def count_up(self) -> Term:
        """0, 1, ... up to this scalar."""
        return self._node(Range(), 0, self, 1)
