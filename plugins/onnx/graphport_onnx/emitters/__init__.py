"""How each operator is written in ONNX, a module for each family."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from graphport import Constant, ListType, Node, Op, Parameter, Result, modules_of
from graphport_onnx.emitter import Emit

OPSET = 21

F = TypeVar("F", bound=Emit)
Check = Callable[..., str | None]


@dataclass(frozen=True)
class Entry:
    emit: Emit
    """Takes an Emitter, the operator and its input ports."""
    unless: Check | None
    """Takes the operator and its input ports, and says why this form cannot be written."""


ENTRIES: dict[type[Op], Entry] = {}


def emits(*kinds: type[Op], unless: Check | None = None) -> Callable[[F], F]:
    def register(function: F) -> F:
        ENTRIES.update(dict.fromkeys(kinds, Entry(function, unless)))
        return function

    return register


modules_of(__name__)  # Each fills in its part of the table.


def find_emitter(op: Op) -> Emit:
    return ENTRIES[type(op)].emit


def objection(node: Node) -> str | None:
    op = node.op
    if any(isinstance(port.type, ListType) or port.dtype.is_complex for port in node.out_ports):
        return f"{op.type_name} gives {node.out_port().type}, which onnxruntime cannot compute"
    if isinstance(op, Constant | Parameter | Result):
        return None
    entry = ENTRIES.get(type(op))
    if entry is None:
        return f"ONNX has no form of {op.type_name}"
    return entry.unless(op, *node.sources) if entry.unless else None
