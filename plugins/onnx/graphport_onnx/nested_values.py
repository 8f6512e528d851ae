"""Making the tensors inside an If, a Loop or a Scan outputs of the model, for a runner.

Such a tensor is computed any number of times, in any shapes. So a vector of f64 is handed
through the nested graphs, and each value is appended to it.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from graphport import DType, Symbol, TensorType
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
    exposer, graph = _Exposer(opset), model.graph
    vectors = {name: exposer.thread(graph, name, exposer.empty(graph)) for name in names}
    return {name: text(vector) for name, vector in vectors.items()}


def _bodies(node: Any) -> list[Any]:
    known = node.op_type in ("If", "Loop", "Scan")
    return [item.g for item in node.attribute if known and item.type == AttributeType.g]


def _defines(graph: Any, name: str) -> bool:
    own = (text(output) for node in graph.node for output in node.output)
    return name in own or name in nested_names(graph)


class _Exposer:
    """Nodes are appended. onnxruntime sorts them."""

    def __init__(self, opset: int) -> None:
        self._opset = opset
        self._names = (f"graphport watch {number}".encode() for number in count())

    def empty(self, graph: Any) -> bytes:
        return self._constant(graph, np.zeros(0))

    def thread(self, graph: Any, name: str, vector: bytes) -> bytes:
        """The vector, after the graph has appended its values."""
        for node in list(graph.node):
            if any(_defines(body, name) for body in _bodies(node)):
                vector = self._through(graph, node, name, vector)
            if name in map(text, node.output):
                source = next(output for output in node.output if text(output) == name)
                vector = self._append(graph, vector, source)
        return vector

    def _through(self, graph: Any, node: Any, name: str, vector: bytes) -> bytes:
        result, bodies = next(self._names), _bodies(node)
        if node.op_type == "Loop":
            (body,) = bodies
            carried, formal = len(body.input) - 2, next(self._names)
            node.input.extend([b""] * (2 - len(node.input)) + [vector])
            body.input.append(value_info(text(formal), _VECTOR))
            body.output.insert(1 + carried, self._output(body, name, formal))
            node.output.extend([b""] * (carried - len(node.output)))
            node.output.insert(carried, result)
            return result
        node.output.append(result)
        if node.op_type == "If":
            for body in bodies:
                body.output.append(self._output(body, name, vector))
            return result
        # What a Scan carries has a fixed shape, so the values of each step are collected instead.
        bodies[0].output.append(self._output(bodies[0], name, self.empty(bodies[0])))
        for item in node.attribute:
            if item.name in _PER_SCAN_OUTPUT:
                item.ints.append(0)
        return self._append(graph, vector, result)

    def _output(self, body: Any, name: str, vector: bytes) -> Any:
        own = self._node(body, "Identity", self.thread(body, name, vector))
        return value_info(text(own), _VECTOR)

    def _append(self, graph: Any, vector: bytes, tensor: bytes) -> bytes:
        cast = self._node(graph, "Cast", tensor, to=TYPE_CODES[DType.f64])
        flat = self._node(graph, "Reshape", cast, self._constant(graph, np.int64([-1])))
        joined = self._node(graph, "Concat", vector, flat, axis=0)
        if self._opset < 10:
            return self._node(graph, "Slice", joined, starts=[0], ends=[_MOST_VALUES])
        bounds = (self._constant(graph, np.int64([bound])) for bound in (0, _MOST_VALUES))
        return self._node(graph, "Slice", joined, *bounds)

    def _constant(self, graph: Any, array: Any) -> bytes:
        name = self._node(graph, "Constant")
        value = graph.node[-1].attribute.add(name="value", type=AttributeType.t)
        code = TYPE_CODES[DType.of(array.dtype)]
        value.t.CopyFrom(
            SCHEMA.new("Tensor", dims=array.shape, data_type=code, raw_data=array.tobytes())
        )
        return name

    def _node(self, graph: Any, op_type: str, *inputs: bytes, **attributes: Any) -> bytes:
        name = next(self._names)
        node = graph.node.add(op_type=op_type, input=inputs, output=[name])
        for key, value in attributes.items():
            kind = AttributeType.ints if isinstance(value, list) else AttributeType.i
            node.attribute.add(name=key, type=kind, **{kind.name: value})
        return name
