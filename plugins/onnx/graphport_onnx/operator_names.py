"""What ONNX calls the nodes that stand for one of Graphport's."""

from collections.abc import Mapping, Sequence
from typing import Any

from graphport import Context, Node
from graphport_onnx.emitter import CustomOp, Input, NodeWriter, Value
from graphport_onnx.opsets import opset_of


class _Listener(NodeWriter):
    def __init__(self, opset: int) -> None:
        super().__init__(opset)
        self.names: list[str] = []

    def _add(
        self,
        op_type: str | CustomOp,
        inputs: Sequence[Input],
        attributes: Mapping[str, Any],
        outputs: list[Value],
    ) -> None:
        self.names.append(op_type if isinstance(op_type, str) else op_type.op_type)


def operator_names(node: Node, context: Context) -> list[str]:
    listener = _Listener(opset_of(context))
    context.plugins.emitters("onnx")[type(node.op)](listener, node.op, *node.sources)
    return listener.names
