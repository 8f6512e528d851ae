"""Why a node cannot be written in ONNX."""

from graphport import Constant, Context, ListType, Node, Parameter, Result
from graphport_onnx.emitter import NodeWriter
from graphport_onnx.opsets import opset_of


def objection(node: Node, context: Context) -> str | None:
    op = node.op
    if any(isinstance(port.type, ListType) or port.dtype.is_complex for port in node.out_ports):
        return f"{op.type_name} gives {node.out_port().type}, which onnxruntime cannot compute"
    if isinstance(op, Constant | Parameter | Result):
        return None
    emit = context.plugins.emitters("onnx").get(type(op))
    if emit is None:
        return f"ONNX has no form of {op.type_name}"
    emitted = emit(NodeWriter(opset_of(context)), op, *node.sources)
    return emitted if isinstance(emitted, str) else None
