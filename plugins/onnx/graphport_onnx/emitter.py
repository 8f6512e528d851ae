"""Turning a graph's nodes into ONNX nodes. Weights are only listed; the writer streams them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from graphport import (
    Array,
    Constant,
    DType,
    Error,
    Graph,
    Node,
    Op,
    OutPort,
    Parameter,
    Result,
    Symbol,
    Tensor,
    TensorType,
    UniqueNames,
)
from graphport_onnx.messages import SCHEMA, TYPE_CODES, AttributeType, text
from graphport_onnx.values import value_info

_SHARED_ELEMENTS = 128


@dataclass(eq=False)
class Value:
    """An output of an ONNX node that an emitter added."""

    name: str = ""


Input: TypeAlias = OutPort | Value | Array | Sequence[int] | None
Emitted: TypeAlias = Value | Sequence[Value]
Emit: TypeAlias = Callable[..., Emitted]


class Model:
    """What all the graphs of one file share: names, and the weights, kept in the outermost."""

    def __init__(self, graph: Graph, find_emitter: Callable[[Op], Emit]) -> None:
        self.find_emitter = find_emitter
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


class Emitter:
    """Builds one ONNX graph. Emitter functions call `node`, `nodes` and `body`."""

    def __init__(self, model: Model, proto: Any, given: Mapping[OutPort, str]) -> None:
        self._model = model
        self.proto = proto
        self._names = dict(given)
        self._pending: list[tuple[Any, list[str | Value], list[Value]]] = []
        self._current = "node"

    def node(self, op_type: str, *inputs: Input, **attributes: Any) -> Value:
        """Add a node. Attributes that are None are left out; a list of integers is an i64 input."""
        return self.nodes(op_type, 1, *inputs, **attributes)[0]

    def nodes(self, op_type: str, outputs: int, *inputs: Input, **attributes: Any) -> list[Value]:
        """Add a node that has several outputs."""
        proto = self.proto.node.add(op_type=op_type)
        for name, value in attributes.items():
            if value is not None:
                _set_attribute(proto.attribute.add(name=name), value)
        sources = [item if isinstance(item, Value) else self.name_of(item) for item in inputs]
        while sources and sources[-1] == "":
            sources.pop()
        values = [Value() for _ in range(outputs)]
        self._pending.append((proto, sources, values))
        return values

    def body(
        self, graph: Graph, formal: Sequence[Node | TensorType], captured: Sequence[OutPort]
    ) -> Any:
        """A nested graph. Its last inputs read `captured` from around it.

        `formal` lists the inputs that ONNX passes: a Parameter, or the type of one that is unused.
        """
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
        Emitter(model, proto, given).emit(graph, dict(zip(names, types, strict=True)))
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
        emitted = self._model.find_emitter(node.op)(self, node.op, *node.sources)
        values = [emitted] if isinstance(emitted, Value) else emitted
        for port, value in zip(node.out_ports, values, strict=True):
            if port not in self._names:
                self._names[port] = self._model.tensor_names.claim(_preferred_name(port))
            value.name = self._names[port]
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


def _set_attribute(proto: Any, value: Any) -> None:
    if isinstance(value, DType):
        value = TYPE_CODES[value]
    if isinstance(value, str):
        proto.type, proto.s = AttributeType.s, value.encode()
    elif isinstance(value, int):
        proto.type, proto.i = AttributeType.i, int(value)
    elif isinstance(value, float):
        proto.type, proto.f = AttributeType.f, value
    elif isinstance(value, np.ndarray):
        tensor = Tensor.of(value)
        proto.type, proto.t.data_type = AttributeType.t, TYPE_CODES[tensor.dtype]
        proto.t.dims.extend(tensor.shape)
        proto.t.raw_data = b"".join(tensor.chunks())
    elif not isinstance(value, Sequence):
        proto.type = AttributeType.g
        proto.g.CopyFrom(value)
    elif value and isinstance(value[0], str):
        proto.type = AttributeType.strings
        proto.strings.extend(item.encode() for item in value)
    elif any(isinstance(item, float) for item in value):
        proto.type = AttributeType.floats
        proto.floats.extend(value)
    else:
        proto.type = AttributeType.ints
        proto.ints.extend(value)
