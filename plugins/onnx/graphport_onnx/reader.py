"""Reading an ONNX file into source nodes."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from graphport import (
    Context,
    Error,
    ModelError,
    SourceGraph,
    SourceNode,
    Tensor,
    TensorType,
    UnsupportedError,
)
from graphport_onnx.messages import SCHEMA, AttributeType
from graphport_onnx.values import TensorReader, read_type

NEWEST_OPSET = 29
"""The meaning of operators in later opsets is unknown, so they are refused."""

_ATTRIBUTE_FIELDS = {kind.value: kind.name for kind in AttributeType}


def read_model(path: Path, context: Context) -> Any:
    model = SCHEMA.read("Model", context.open(path), "an ONNX model")
    if not model.HasField("graph"):
        remedy = "Check that this is the model file, or download or export it again."
        raise ModelError("not an ONNX model, or a truncated one: it has no graph", remedy)
    return model


def read(path: Path, context: Context) -> SourceGraph:
    model = read_model(path, context)
    opsets = {_domain(entry.domain): entry.version for entry in model.opset_import}
    if not opsets:
        if model.ir_version >= 3:
            remedy = "Download or export it again."
            raise ModelError("the model is truncated or damaged: it states no opset", remedy)
        opsets[""] = 1
    graph = _GraphReader(TensorReader(path, context), opsets).graph(model.graph)
    graph.format = f"ONNX, opset {opsets.get('', 'none')}"
    graph.metadata = {_text(entry.key): _text(entry.value) for entry in model.metadata_props}
    return graph


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")


class _GraphReader:
    def __init__(self, tensors: TensorReader, opsets: dict[str, int]) -> None:
        self._tensors = tensors
        self._opsets = opsets

    def graph(self, proto: Any) -> SourceGraph:
        constants: dict[str, Tensor] = {}
        problems: dict[str, str] = {}
        stored = [(tensor.name, self._tensors.read, tensor) for tensor in proto.initializer]
        stored += [(t.values.name, self._tensors.read_sparse, t) for t in proto.sparse_initializer]
        for name, read_tensor, tensor in stored:
            try:
                constants[name] = read_tensor(tensor)
            except UnsupportedError as error:
                problems[name] = error.cause
            except Error as error:
                raise error.at(node=f"tensor '{name}'") from None

        # An input with an initializer is a weight, unless --input names it.
        inputs = [
            info for info in proto.input if info.name not in constants and info.name not in problems
        ]
        types: dict[str, TensorType] = {}
        for info in (*proto.value_info, *proto.output):
            with suppress(UnsupportedError):
                types[info.name] = read_type(info)
        for info in inputs:
            try:
                types[info.name] = read_type(info)
            except UnsupportedError as error:
                problems[info.name] = error.cause
        return SourceGraph(
            inputs=[info.name for info in inputs],
            outputs=[info.name for info in proto.output],
            nodes=[self._node(node) for node in proto.node],
            constants=constants,
            types=types,
            problems=problems,
            name=proto.name or "model",
        )

    def _node(self, proto: Any) -> SourceNode:
        domain, outputs = _domain(proto.domain), list(proto.output)
        op_type = f"{domain}.{proto.op_type}" if domain else proto.op_type
        name = proto.name or next(filter(None, outputs), op_type)
        node = SourceNode(
            name, op_type, list(proto.input), outputs, {}, self._opsets.get(domain, 1)
        )
        if not domain and domain not in self._opsets:
            remedy = "Download or export it again."
            raise ModelError("the model states no version of the default opset", remedy)
        if not domain and node.version > NEWEST_OPSET:
            node.problem = f"opset {node.version} is newer than {NEWEST_OPSET}; export an older one"
        try:
            node.attributes = {item.name: self._attribute(item) for item in proto.attribute}
        except UnsupportedError as error:
            node.problem = error.cause
        except Error as error:
            raise error.at(node=node.label) from None
        return node

    def _attribute(self, proto: Any) -> Any:
        field = _ATTRIBUTE_FIELDS.get(proto.type)
        if not proto.type:  # The oldest files leave the type out.
            present = (described.name for described, _ in proto.ListFields())
            field = next((name for name in present if name in AttributeType.__members__), None)
        if field is None:
            raise UnsupportedError(f"the attribute '{proto.name}' has a type that is not supported")
        value = getattr(proto, field)
        match field:
            case "s":
                return _text(value)
            case "t":
                return self._tensors.read(value)
            case "sparse_tensor":
                return self._tensors.read_sparse(value)
            case "g":
                return self.graph(value)
            case "strings":
                return [_text(item) for item in value]
            case "ints" | "floats":
                return list(value)
        return value
