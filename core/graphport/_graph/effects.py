"""What an operator does besides computing its outputs from its inputs."""

from __future__ import annotations

from dataclasses import dataclass

from graphport._graph.tensors import Tensor
from graphport._graph.types import Shape, TensorType


@dataclass(frozen=True)
class Variable:
    """A tensor that a model keeps from one call to the next."""

    name: str
    initial: Tensor
    """Its value before the first call, and after a reset."""
    shape: Shape | None = None
    """If sizes change from call to call, as a cache's do: its shape with those left open."""

    def __repr__(self) -> str:
        return f"<variable '{self.name}' {self.type}>"

    @property
    def type(self) -> TensorType:
        return TensorType(self.initial.dtype, self.shape or self.initial.shape)


@dataclass(frozen=True)
class Effects:
    """A node that has any is never folded, merged or moved to another layout.

    A read gives the value from before the call, and a write counts from the next call on. So
    nodes need no order beyond that of their connections.
    """

    reads: tuple[Variable, ...] = ()
    writes: tuple[Variable, ...] = ()
    external: bool = False
    """It acts on something outside the model, as logging does."""

    def __bool__(self) -> bool:
        return bool(self.reads) or self.outlast_call

    def __or__(self, other: Effects) -> Effects:
        return Effects(
            self.reads + other.reads, self.writes + other.writes, self.external or other.external
        )

    @property
    def outlast_call(self) -> bool:
        """Whether the node has to run even if its outputs have no consumers."""
        return bool(self.writes) or self.external


NO_EFFECTS = Effects()
