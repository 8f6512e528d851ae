"""One graph as IR's <layers> and <edges>."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

import graphport_ops as ops
from graphport import (
    Array,
    Constant,
    DType,
    Graph,
    Node,
    OutPort,
    Parameter,
    Result,
    Tensor,
    TensorType,
    UniqueNames,
)
from graphport_openvino.layers import layer_for
from graphport_openvino.spelling import (
    PRECISIONS,
    dims_xml,
    names_text,
    quote,
    shape_text,
    value_text,
)
from graphport_openvino.weights import WeightFile

_VIEWS = (ops.Reshape, ops.Squeeze, ops.Unsqueeze, ops.Slice, ops.Split, ops.Broadcast, ops.Gather)


class End(NamedTuple):
    """An output port of a written layer."""

    layer: int
    port: int
    type: TensorType


class Network:
    """Writes the layers of a graph. `names` gives the tensor names to put on ports."""

    def __init__(
        self, graph: Graph, weights: WeightFile, names: Mapping[OutPort, list[str]] | None = None
    ) -> None:
        self._weights = weights
        self._tensor_names = names or {}
        self._layer_names = UniqueNames()
        self._layers: list[str] = []
        self._edges: list[str] = []
        self.ends: dict[OutPort, End] = {}
        self.parameters = [self._add_parameter(node) for node in graph.inputs]
        for node in graph.nodes():
            if not isinstance(node.op, Parameter | Result):
                self._add_node(node)

    def xml(self) -> str:
        return (
            f"<layers>\n{''.join(self._layers)}</layers>\n<edges>\n{''.join(self._edges)}</edges>\n"
        )

    def add_result(self, name: str, end: End) -> int:
        self.add_layer(f"{name}/result", "Result", 1, {}, [end], [])
        return len(self._layers) - 1

    def add_constant(self, name: str, tensor: Tensor, names: Sequence[list[str]] = ()) -> End:
        data = {"element_type": tensor.dtype, "shape": tensor.shape}
        data |= {"offset": self._weights.offset_of(tensor), "size": tensor.nbytes}
        return self.add_layer(
            name, "Const", 1, data, [], [TensorType(tensor.dtype, tensor.shape)], names
        )[0]

    def add_copy(self, end: End, iteration: End) -> End:
        """The same values in memory of their own, by a choice that the runtime cannot foresee."""
        inputs = (iteration, np.zeros((), np.int64))
        (first,) = self.add_layer("first", "Equal", 1, {}, inputs, [TensorType(DType.boolean, ())])
        return self.add_layer("copy", "Select", 1, {}, (first, end, end), [end.type])[0]

    def add_layer(
        self,
        name: str,
        kind: str,
        opset: int,
        data: Mapping[str, Any],
        inputs: Sequence[End | Array],
        outputs: Sequence[TensorType],
        names: Sequence[list[str]] = (),
        children: str = "",
    ) -> list[End]:
        sources = [
            item
            if isinstance(item, End)
            else self.add_constant(f"{name}/input{i}", Tensor.of(item))
            for i, item in enumerate(inputs)
        ]
        layer = len(self._layers)
        name = quote(self._layer_names.claim(name))
        parts = [f'<layer id="{layer}" name="{name}" type="{quote(kind)}" version="opset{opset}">']
        if data:
            parts += ("<data", *(f' {key}="{value_text(v)}"' for key, v in data.items()), "/>")
        if sources:
            parts.append("<input>")
            for port, source in enumerate(sources):
                parts.append(_port_xml(port, source.type))
                self._edges.append(
                    f'<edge from-layer="{source.layer}" from-port="{source.port}" '
                    f'to-layer="{layer}" to-port="{port}"/>\n'
                )
            parts.append("</input>")
        ends = [End(layer, port, type) for port, type in enumerate(outputs, len(sources))]
        if ends:
            listed = [*names, *[[]] * (len(ends) - len(names))]
            ports = (_port_xml(end.port, end.type, n) for end, n in zip(ends, listed, strict=True))
            parts += ("<output>", *ports, "</output>")
        self._layers.append("".join((*parts, children, "</layer>\n")))
        return ends

    def _names_of(self, node: Node) -> list[list[str]]:
        return [self._tensor_names.get(port, []) for port in node.out_ports]

    def _add_parameter(self, node: Node) -> int:
        port = node.out_port()
        data = {"shape": "..." if port.shape is None else shape_text(port.shape)}
        data["element_type"] = port.dtype.name
        (end,) = self.add_layer(
            node.name, "Parameter", 1, data, [], [port.type], self._names_of(node)
        )
        self.ends[port] = end
        return end.layer

    def _add_node(self, node: Node) -> None:
        op, names = node.op, self._names_of(node)
        if isinstance(op, Constant):
            self.ends[node.out_port()] = self.add_constant(node.name, op.tensor, names)
            return
        layer = layer_for(node)
        given = node.sources if layer.inputs is None else layer.inputs
        inputs = [self.ends[item] if isinstance(item, OutPort) else item for item in given]
        outputs = [*(port.type for port in node.out_ports), *layer.unused_outputs]
        children = ""
        if isinstance(op, ops.If):
            children = self._branch_xml("then", op.then_body) + self._branch_xml(
                "else", op.else_body
            )
        elif isinstance(op, ops.Loop):
            children = self._loop_xml(op)
        ends = self.add_layer(
            node.name, layer.type, layer.opset, layer.data, inputs, outputs, names, children
        )
        self.ends.update(zip(node.out_ports, ends, strict=False))

    def _branch_xml(self, side: str, graph: Graph) -> str:
        body = Network(graph, self._weights)
        entries = [_entry("input", port, layer) for port, layer in enumerate(body.parameters, 1)]
        for index, node in enumerate(graph.outputs):
            result = body.add_result(node.name, body.ends[node.in_port().source])
            entries.append(_entry("output", index, result))
        return (
            f"\n<{side}_port_map>{''.join(entries)}</{side}_port_map>\n"
            f"<{side}_body>\n{body.xml()}</{side}_body>"
        )

    def _loop_xml(self, op: ops.Loop) -> str:
        body = Network(op.body, self._weights)
        iteration, *parameters = body.parameters
        entries = [_entry("input", port, layer) for port, layer in enumerate(parameters, 2)]
        entries.append(_entry("input", -1, iteration, ' purpose="current_iteration"'))
        condition, *values = (body.ends[node.in_port().source] for node in op.body.outputs)
        back_edges = []
        for index, end in enumerate(values):
            port = 2 + len(parameters) + index
            if index < op.carried:
                if _may_be_another_input(op, index):
                    end = body.add_copy(end, body.ends[op.body.inputs[0].out_port()])
                result = body.add_result("carried", end)
                back_edges.append(f'<edge from-layer="{result}" to-layer="{parameters[index]}"/>')
                entries.append(_entry("output", port, result))
            else:
                # IR joins the iterations along an axis that already exists.
                shape = None if end.type.shape is None else (1, *end.type.shape)
                inputs = (end, np.zeros(1, np.int64))
                (row,) = body.add_layer(
                    "row", "Unsqueeze", 1, {}, inputs, [TensorType(end.type.dtype, shape)]
                )
                joined = ' axis="0" start="0" end="-1" stride="1" part_size="1"'
                entries.append(_entry("output", port, body.add_result("collected", row), joined))
        result = body.add_result("condition", condition)
        entries.append(_entry("output", -1, result, ' purpose="execution_condition"'))
        return (
            f"\n<port_map>{''.join(entries)}</port_map>\n"
            f"<back_edges>{''.join(back_edges)}</back_edges>\n<body>\n{body.xml()}</body>"
        )


def _may_be_another_input(loop: ops.Loop, index: int) -> bool:
    """Whether the next carried value may share memory with the present value of another.

    The runtime hands carried values on one by one, so it could overwrite this one too early.
    """
    port = loop.body.outputs[1 + index].in_port().source
    while not isinstance(port.node.op, Parameter):
        sources = port.node.sources
        varying = [source for source in sources if source.constant is None]
        if isinstance(port.node.op, _VIEWS):
            varying = sources[:1]
        if len(varying) != 1:
            return False
        (port,) = varying
    carried = loop.body.inputs[1 : 1 + loop.carried]
    return port.node in carried and port.node is not carried[index]


def _port_xml(port: int, type: TensorType, names: list[str] | None = None) -> str:
    named = f' names="{names_text(names)}"' if names else ""
    precision = PRECISIONS[type.dtype]
    return f'<port id="{port}" precision="{precision}"{named}>{dims_xml(type.shape)}</port>'


def _entry(side: str, port: int, layer: int, extra: str = "") -> str:
    return f'<{side} external_port_id="{port}" internal_layer_id="{layer}"{extra}/>'
