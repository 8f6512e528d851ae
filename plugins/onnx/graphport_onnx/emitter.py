"""What an emitter for ONNX builds its nodes with."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from graphport import Array, Graph, Node, OutPort, TensorType
from graphport_onnx.downgrading import downgrade

__all__ = ["CustomOp", "Input", "NodeWriter", "Value"]


@dataclass(eq=False)
class Value:
    """An output of an ONNX node that an emitter added."""

    name: str = ""


Input: TypeAlias = OutPort | Value | Array | Sequence[int] | None


@dataclass(frozen=True)
class CustomOp:
    """An operator outside ONNX's own domain."""

    domain: str
    op_type: str
    version: int = 1
    """Of the domain."""
    function: Callable[..., Value | Sequence[Value]] | None = None
    """Defines it in the file, for runtimes without a kernel. It is given a `NodeWriter`, the
    inputs and, as keywords, references to the attributes, which it passes on to its own nodes."""


class NodeWriter:
    """Takes an emitter's nodes. This base keeps none, and so tries whether they can be written.

    Give ONNX's own operators as the newest opset defines them. They are restated for an older one,
    and a node that it cannot hold is an objection to the whole operator.
    """

    def __init__(self, opset: int) -> None:
        self.opset = opset
        """The version of ONNX's own domain that is being written."""

    def node(self, op_type: str | CustomOp, /, *inputs: Input, **attributes: Any) -> Value:
        """Add a node. Attributes that are None are left out; a list of integers is an i64 input."""
        return self.nodes(op_type, 1, *inputs, **attributes)[0]

    def nodes(
        self, op_type: str | CustomOp, outputs: int, /, *inputs: Input, **attributes: Any
    ) -> list[Value]:
        """Add a node that has several outputs."""
        values = [Value() for _ in range(outputs)]
        given = {name: value for name, value in attributes.items() if value is not None}
        sources = list(inputs)
        if isinstance(op_type, str):
            sources, given = downgrade(self.opset, op_type, inputs, given)
        self._add(op_type, sources, given, values)
        return values

    def body(
        self, graph: Graph, formal: Sequence[Node | TensorType], captured: Sequence[OutPort]
    ) -> Any:
        """A nested graph, as an attribute. Its last inputs read `captured` from around it.

        `formal` lists the inputs that ONNX passes: a Parameter, or the type of one that is unused.
        """
        return graph

    def _add(
        self,
        op_type: str | CustomOp,
        inputs: Sequence[Input],
        attributes: Mapping[str, Any],
        outputs: list[Value],
    ) -> None:
        pass
