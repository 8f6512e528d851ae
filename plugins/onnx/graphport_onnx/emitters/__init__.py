"""How each operator is written in ONNX, a module for each family."""

from graphport import Constant, ListType, Node, Op, Parameter, Result, modules_of
from graphport_onnx.emission import Emit
from graphport_onnx.emitters.table import ENTRIES

OPSET = 21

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
