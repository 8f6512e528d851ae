"""A graph as text, for people to read and for tests to compare."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from graphport._errors import printable
from graphport._graph.node import Node
from graphport._graph.op import Constant, Op, Parameter, Result
from graphport._graph.ports import OutPort
from graphport._graph.unique_names import UniqueNames

if TYPE_CHECKING:
    from graphport._graph.graph import Graph

_INLINE_SIZE = 8


def graph_text(graph: Graph) -> str:
    """One line for each node. Constants stand where they are used, small ones with their values."""
    return "\n".join(_lines(graph, f"graph {printable(graph.name)}"))


def _lines(graph: Graph, heading: str) -> Iterator[str]:
    unique = UniqueNames()
    names: dict[OutPort, str] = {}

    def define(node: Node) -> str:
        name = "%" + printable(unique.claim(node.name))
        for port in node.out_ports:
            names[port] = name if len(node.out_ports) == 1 else f"{name}#{port.index}"
        return ", ".join(f"{names[port]}: {port.type}" for port in node.out_ports)

    def use(port: OutPort) -> str:
        return names.get(port) or constant_text(port)

    yield f"{heading}({', '.join(define(node) for node in graph.inputs)}):"
    for node in graph.nodes():
        if not isinstance(node.op, Constant | Parameter | Result):
            arguments = ", ".join([*map(use, node.sources), *_attributes(node.op)])
            defined = f"{define(node)} = " if node.out_ports else ""
            yield f"  {defined}{node.op.type_name}({arguments})"
            for name, body in node.op.bodies.items():
                yield from (f"    {line}" for line in _lines(body, name))
    results = (f"{printable(node.name)}={use(node.sources[0])}" for node in graph.outputs)
    yield f"  return {', '.join(results)}"


def constant_text(port: OutPort) -> str:
    tensor = port.node.op_as(Constant).tensor
    if tensor.size > _INLINE_SIZE:
        return f"<{tensor}>"
    values = ", ".join(str(value) for value in tensor.array().flat)
    return f"{tensor.dtype}({values})" if not tensor.shape else f"{tensor}({values})"


def _attributes(op: Op) -> list[str]:
    """The attributes that are not at their defaults."""
    absent: Any = object()
    return [
        printable(f"{name}={value!r}")
        for name, value in op.attributes.items()
        if name not in op.bodies and value != getattr(type(op), name, absent)
    ]
