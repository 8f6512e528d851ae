"""Writing an ONNX file, one weight at a time."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import graphport_ops as ops
from graphport import Context, Graph, Tensor, __version__
from graphport.wire import field_header
from graphport_onnx.description import write_description
from graphport_onnx.graph_writer import GraphWriter, Model
from graphport_onnx.messages import (
    EXTERNAL,
    GRAPH_INITIALIZER,
    MODEL_GRAPH,
    PRODUCER,
    SCHEMA,
    TENSOR_RAW_DATA,
    TYPE_CODES,
)
from graphport_onnx.opsets import ir_version
from graphport_onnx.size_guards import guard_sizes
from graphport_onnx.values import value_info

MAX_FILE_BYTES = 2 * 10**9
"""Protobuf cannot read a message of 2 GiB, so past this the weights go to a file of their own."""
_INLINE_BYTES = 1024
_ALIGNMENT = 4096


def write(graph: Graph, path: Path, context: Context) -> None:
    model = Model(graph, context)
    header = _header(model.opset)
    proto = header.graph
    proto.name = graph.name.encode() or b"model"
    proto.input.extend(value_info(name, type) for name, type in graph.input_types.items())
    emitter = GraphWriter(model, proto, {node.out_port(): node.name for node in graph.inputs})
    for node in graph.inputs:
        guard_sizes(emitter, node)
        if isinstance(node.op, ops.VariableInput):
            model.initializers[node.name] = node.op.variable.initial
    emitter.emit(graph, graph.output_types)
    model.custom.declare(header, context)
    write_description(header, graph.metadata)

    inline = model.initializers
    if proto.ByteSize() + sum(tensor.nbytes for tensor in inline.values()) > MAX_FILE_BYTES:
        large = {name: tensor for name, tensor in inline.items() if tensor.nbytes > _INLINE_BYTES}
        _write_external(large, path.with_name(f"{path.name}.data"), proto)
        inline = {name: tensor for name, tensor in inline.items() if name not in large}

    structure = proto.SerializeToString()
    header.ClearField("graph")
    heads = [_initializer_head(name, tensor) for name, tensor in inline.items()]
    size = len(structure) + sum(map(len, heads)) + sum(tensor.nbytes for tensor in inline.values())
    with path.open("wb") as file:
        file.writelines((header.SerializeToString(), field_header(MODEL_GRAPH, size), structure))
        for head, tensor in zip(heads, inline.values(), strict=True):
            file.write(head)
            file.writelines(tensor.chunks())


def _header(opset: int) -> Any:
    model = SCHEMA.new("Model", ir_version=ir_version(opset), producer_name=PRODUCER)
    model.producer_version = __version__.encode()
    return model


def _describe(name: str, tensor: Tensor) -> Any:
    return SCHEMA.new(
        "Tensor", name=name.encode(), dims=tensor.shape, data_type=TYPE_CODES[tensor.dtype]
    )


def _initializer_head(name: str, tensor: Tensor) -> bytes:
    """All of an initializer's field that comes before its raw bytes."""
    head: bytes = _describe(name, tensor).SerializeToString()
    head += field_header(TENSOR_RAW_DATA, tensor.nbytes)
    return field_header(GRAPH_INITIALIZER, len(head) + tensor.nbytes) + head


def _write_external(tensors: Mapping[str, Tensor], path: Path, graph: Any) -> None:
    with path.open("wb") as file:
        for name, tensor in tensors.items():
            file.write(bytes(-file.tell() % _ALIGNMENT))  # Lets a runtime map the weight.
            described = _describe(name, tensor)
            described.data_location = EXTERNAL
            place = {"location": path.name, "offset": file.tell(), "length": tensor.nbytes}
            for key, value in place.items():
                described.external_data.add(key=key.encode(), value=os.fsencode(str(value)))
            graph.initializer.append(described)
            file.writelines(tensor.chunks())
