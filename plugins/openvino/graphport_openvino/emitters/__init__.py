"""How each operator is written as one IR layer. What needs several layers is a lowering."""

from graphport import Constant, ListType, Node, Parameter, Result, UnsupportedError, modules_of
from graphport_openvino.ir.layer import Layer, Native
from graphport_openvino.ir.op_table import OpTable

_EMITTERS = OpTable[Layer | str]()
"""Each takes the operator and its inputs, and gives the layer or why it cannot be written."""
emits = _EMITTERS.add

modules_of(__name__)  # Each fills in its part of the table.


def _describe(node: Node) -> Layer | str:
    op = node.op
    if isinstance(op, Native):
        return Layer(op.layer_type, op.opset, dict(op.data))
    emit = _EMITTERS.get(type(op))
    return emit(op, *node.sources) if emit else f"IR has no form of {op.type_name}"


def layer_for(node: Node) -> Layer:
    layer = _describe(node)
    if isinstance(layer, str):
        raise UnsupportedError(layer).at(node=node.label)
    return layer


def objection(node: Node) -> str | None:
    op = node.op
    for port in node.out_ports:
        if isinstance(port.type, ListType) or port.dtype.is_complex:
            return f"{op.type_name} gives {port.type}, a type that IR lacks"
        if port.shape is None and all(source.shape is not None for source in node.sources):
            if not isinstance(op, Parameter):
                return f"the rank that {op.type_name} gives is not fixed, which OpenVINO cannot run"
    if isinstance(op, Constant | Parameter | Result):
        return None
    layer = _describe(node)
    return layer if isinstance(layer, str) else None
