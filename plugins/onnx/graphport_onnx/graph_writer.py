"""Turning a graph's nodes into ONNX nodes. Weights are only listed; the writer streams them."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from graphport import (
    Array,
    Constant,
    Context,
    Error,
    Graph,
    Node,
    OutPort,
    Parameter,
    Result,
    Symbol,
    Tensor,
    TensorType,
    UniqueNames,
)
from graphport_onnx.custom_ops import CustomOps
from graphport_onnx.emitter import CustomOp, Input, NodeWriter, Value
from graphport_onnx.messages import SCHEMA, text
from graphport_onnx.opsets import opset_of
from graphport_onnx.values import value_info

_SHARED_ELEMENTS = 128


class Model:
    """What all the graphs of one file share: names, and the weights, kept in the outermost."""

    def __init__(self, graph: Graph, context: Context) -> None:
        self.emitters = context.plugins.emitters("onnx")
        self.custom = CustomOps(opset_of(context))
        self.opset = opset_of(context)
        self.tensor_names = UniqueNames(node.name for node in (*graph.inputs, *graph.outputs))
        self.node_names = UniqueNames()
        self.initializers: dict[str, Tensor] = {}
        self._stored: dict[Hashable, str] = {}

    def initializer(self, tensor: Tensor, name: str) -> str:
        small = tensor.size <= _SHARED_ELEMENTS
        key = (tensor.dtype, tensor.shape, tensor.array().tobytes()) if small else tensor
        if key not in self._stored:
            self._stored[key] = self.tensor_names.claim(name)
            self.initializers[self._stored[key]] = tensor
        return self._stored[key]


class GraphWriter(NodeWriter):
    """Builds one ONNX graph."""

    def __init__(self, model: Model, proto: Any, given: Mapping[OutPort, str]) -> None:
        super().__init__(model.opset)
        self._model = model
        self.proto = proto
        self._names = dict(given)
        self._pending: list[tuple[Any, list[str | Value], list[Value]]] = []
        self._current = "node"
        self._outputs: Mapping[str, TensorType] = {}

    def _add(
        self,
        op_type: str | CustomOp,
        inputs: Sequence[Input],
        attributes: Mapping[str, Any],
        outputs: list[Value],
    ) -> None:
        proto = self._model.custom.add_node(self.proto, op_type, inputs, attributes)
        sources = [item if isinstance(item, Value) else self.name_of(item) for item in inputs]
        while sources and sources[-1] == "":
            sources.pop()
        self._pending.append((proto, sources, outputs))

    def body(
        self, graph: Graph, formal: Sequence[Node | TensorType], captured: Sequence[OutPort]
    ) -> Any:
        model, proto = self._model, SCHEMA.new("Graph", name=graph.name.encode() or b"body")
        last = graph.inputs[len(graph.inputs) - len(captured) :]
        given = {n.out_port(): self.name_of(port) for n, port in zip(last, captured, strict=True)}
        for item in formal:
            name = model.tensor_names.claim(item.name if isinstance(item, Node) else "unused")
            if isinstance(item, Node):
                given[item.out_port()] = name
            type = item.out_port().type if isinstance(item, Node) else item
            proto.input.append(value_info(name, _unnamed(type)))
        names = [model.tensor_names.claim(node.name or "output") for node in graph.outputs]
        types = [_unnamed(node.in_port().source.type) for node in graph.outputs]
        GraphWriter(model, proto, given).emit(graph, dict(zip(names, types, strict=True)))
        return proto

    def name_of(self, item: OutPort | Array | Sequence[int] | None) -> str:
        if item is None:
            return ""
        if not isinstance(item, OutPort):
            array = item if isinstance(item, np.ndarray) else np.array(item, np.int64)
            return self._model.initializer(Tensor.of(array), f"{self._current}/constant")
        if isinstance(op := item.node.op, Constant):
            return self._model.initializer(op.tensor, _preferred_name(item))
        return self._names[item]

    def rebind(self, port: OutPort, value: Value, name: str) -> None:
        """Have later nodes read `value` for `port`. The node that makes it gets the name."""
        self._current = name
        value.name = self._names[port] = self._model.tensor_names.claim(f"{self._names[port]}/ok")
        self._flush()

    def emit(self, graph: Graph, outputs: Mapping[str, TensorType]) -> None:
        """Add the graph's nodes, and its outputs under the given names."""
        self._outputs = outputs
        results = [node.in_port().source for node in graph.outputs]
        inputs = {text(info.name) for info in self.proto.input}
        for name, port in zip(outputs, results, strict=True):
            if not isinstance(port.node.op, Constant):
                self._names.setdefault(port, name)
        for node in graph.nodes():
            if not isinstance(node.op, Constant | Parameter | Result):
                try:
                    self._emit_node(node)
                except Error as error:
                    raise error.at(node=node.label) from None
        for (name, type), port in zip(outputs.items(), results, strict=True):
            self._current = name
            if self.name_of(port) != name and name not in inputs:
                self.node("Identity", port).name = name
                self._flush()
            self.proto.output.append(value_info(name, type))

    def _emit_node(self, node: Node) -> None:
        self._current = node.name or node.op.type_name
        emitted = self._model.emitters[type(node.op)](self, node.op, *node.sources)
        values = [emitted] if isinstance(emitted, Value) else emitted
        for port, value in zip(node.out_ports, values, strict=True):
            if port not in self._names:
                self._names[port] = self._model.tensor_names.claim(_preferred_name(port))
            value.name = self._names[port]
        if any(proto.domain for proto, _, _ in self._pending):  # No tool could infer these.
            inner = (p for p in node.out_ports if self._names[p] not in self._outputs)
            self.proto.value_info.extend(
                value_info(self._names[p], _unnamed(p.type)) for p in inner
            )
        self._flush()

    def _flush(self) -> None:
        for proto, sources, values in self._pending:
            inner = f"{self._current}/{proto.op_type}"
            name = self._model.node_names.claim(self._current if values[0].name else inner)
            proto.name = name.encode()
            for value in values:
                value.name = value.name or self._model.tensor_names.claim(inner)
            proto.input.extend((i if isinstance(i, str) else i.name).encode() for i in sources)
            proto.output.extend(value.name.encode() for value in values)
        self._pending.clear()


def _preferred_name(port: OutPort) -> str:
    return next(iter(port.names), "") or port.node.name or "value"


def _unnamed(type: TensorType) -> TensorType:
    """Without dimension names, which a runtime would take as claims that sizes are equal."""
    sizes = type.shape and tuple(size if isinstance(size, int) else Symbol() for size in type.shape)
    return TensorType(type.dtype, sizes)
