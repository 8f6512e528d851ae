"""Making the tensors inside an If, a Loop or a Scan outputs of the model, for a runner.

Such a tensor is computed any number of times, in any shapes. So a vector of f64 is handed
through the nested graphs, and each value is appended to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np

from graphport import Array, DType, Symbol, TensorType
from graphport_onnx.messages import SCHEMA, TYPE_CODES, AttributeType, domain_of, text
from graphport_onnx.values import value_info

_MOST_VALUES = 2**16
"""Of one tensor. Appending copies the vector, so without a limit a long loop would never end."""
_VECTOR = TensorType(DType.f64, (Symbol(),))
_PER_SCAN_OUTPUT = ("scan_output_axes", "scan_output_directions")


def nested_names(graph: Any) -> Iterator[str]:
    for node in graph.node:
        for body in _bodies(node):
            yield from (text(name) for inner in body.node for name in inner.output)
            yield from nested_names(body)


def expose(model: Any, names: Sequence[str]) -> dict[str, str]:
    """For each nested tensor, the name of its vector in the main graph."""
    opset = next(item.version for item in model.opset_import if not domain_of(item))
    unused = (f"graphport watch {number}".encode() for number in count())
    return {name: text(_Walk(model.graph, name, opset, unused).vector()) for name in names}


def _bodies(node: Any) -> list[Any]:
    known = node.op_type in ("If", "Loop", "Scan")
    return [item.g for item in node.attribute if known and item.type == AttributeType.g]


def _defines(graph: Any, name: str) -> bool:
    own = (text(output) for node in graph.node for output in node.output)
    return name in own or name in nested_names(graph)


@dataclass
class _Walk:
    """Goes through one graph for one tensor. New nodes go where it stands, to keep the order."""

    _graph: Any
    _tensor: str
    _opset: int
    _unused: Iterator[bytes]
    _at: int = 0

    def vector(self, vector: bytes = b"") -> bytes:
        """The given vector or an empty one, after the graph has appended its values."""
        vector = vector or self._empty()
        while self._at < len(self._graph.node):
            node = self._graph.node[self._at]
            self._at += 1
            own = [output for output in node.output if text(output) == self._tensor]
            if any(_defines(body, self._tensor) for body in _bodies(node)):
                vector = self._through(node, vector)
            if own:
                vector = self._append(vector, own[0])
        return self._add("Identity", vector)

    def _through(self, node: Any, vector: bytes) -> bytes:
        result, bodies = next(self._unused), _bodies(node)
        if node.op_type == "Loop":
            (body,) = bodies
            carried, formal = len(body.input) - 2, next(self._unused)
            node.input.extend([b""] * (2 - len(node.input)) + [vector])
            body.input.append(value_info(text(formal), _VECTOR))
            body.output.insert(1 + carried, self._output_of(body, formal))
            node.output.extend([b""] * (carried - len(node.output)))
            node.output.insert(carried, result)
            return result
        node.output.append(result)
        if node.op_type == "If":
            for body in bodies:
                body.output.append(self._output_of(body, vector))
            return result
        # What a Scan carries has a fixed shape, so the values of each step are collected instead.
        bodies[0].output.append(self._output_of(bodies[0], b""))
        for item in node.attribute:
            if item.name in _PER_SCAN_OUTPUT:
                item.ints.append(0)
        return self._append(vector, result)

    def _output_of(self, body: Any, vector: bytes) -> Any:
        return value_info(text(replace(self, _graph=body, _at=0).vector(vector)), _VECTOR)

    def _empty(self) -> bytes:
        """Of a size that is not inferred: before opset 11, branches must agree on it."""
        return self._add("Compress", self._constant(np.zeros(1)), self._constant(np.zeros(1, bool)))

    def _append(self, vector: bytes, tensor: bytes) -> bytes:
        cast = self._add("Cast", tensor, to=TYPE_CODES[DType.f64])
        flat = self._add("Reshape", cast, self._constant(np.array([-1], np.int64)))
        joined = self._add("Concat", vector, flat, axis=0)
        if self._opset < 10:
            return self._add("Slice", joined, starts=[0], ends=[_MOST_VALUES])
        bounds = (self._constant(np.array([bound], np.int64)) for bound in (0, _MOST_VALUES))
        return self._add("Slice", joined, *bounds)

    def _constant(self, array: Array) -> bytes:
        code = TYPE_CODES[DType.of(array.dtype)]
        value = SCHEMA.new("Tensor", dims=array.shape, data_type=code, raw_data=array.tobytes())
        return self._add("Constant", value=value)

    def _add(self, op_type: str, *inputs: bytes, **attributes: Any) -> bytes:
        name = next(self._unused)
        node = SCHEMA.new("Node", op_type=op_type, input=inputs, output=[name])
        for key, value in attributes.items():
            field = {int: "i", list: "ints"}.get(type(value), "t")
            node.attribute.add(name=key, type=AttributeType[field], **{field: value})
        self._graph.node.insert(self._at, node)
        self._at += 1
        return name
