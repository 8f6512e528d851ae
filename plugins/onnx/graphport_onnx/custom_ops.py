"""The other domains that a file uses, and the functions that define their operators."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphport import Context, OutPort, PluginError
from graphport_onnx.attributes import Reference, add_attributes
from graphport_onnx.emitter import CustomOp, Input, NodeWriter, Value
from graphport_onnx.messages import SCHEMA

_REMEDY = "Report this to the authors of the plugin that writes it."


class CustomOps:
    def __init__(self, opset: int) -> None:
        self.versions = {"": opset}
        self._functions: dict[tuple[str, str], Any] = {}
        """Each operator's definition, or None."""

    def add_node(
        self,
        parent: Any,
        op: str | CustomOp,
        inputs: Sequence[Input],
        attributes: Mapping[str, Any],
    ) -> Any:
        """Add a node, as yet without its tensors, to a graph or a function."""
        if isinstance(op, str):
            node = parent.node.add(op_type=op)
            add_attributes(node, attributes)
            return node
        node = parent.node.add(op_type=op.op_type, domain=op.domain)
        add_attributes(node, attributes)
        if (version := self.versions.setdefault(op.domain, op.version)) != op.version:
            cause = f"the domain '{op.domain}' is needed in versions {version} and {op.version}"
            raise PluginError(cause, _REMEDY)
        function = op.function and _FunctionWriter(self).define(op, node, len(inputs))
        if self._functions.setdefault((op.domain, op.op_type), function) != function:
            cause = f"the nodes of the function {op.op_type} differ in their inputs or attributes"
            raise PluginError(cause, "Have its emitter always give the same ones, of one type.")
        return node

    def declare(self, model: Any, context: Context) -> None:
        for domain, version in self.versions.items():
            model.opset_import.add(domain=domain, version=version)
        for (domain, op_type), function in self._functions.items():
            if function is None:
                context.note(f"a runtime needs a kernel for the operator {domain}.{op_type}")
            else:
                model.functions.append(function)


class _FunctionWriter(NodeWriter):
    def __init__(self, custom: CustomOps) -> None:
        super().__init__(custom.versions[""])
        self._custom, self._proto = custom, SCHEMA.new("Function")

    def define(self, op: CustomOp, call: Any, count: int) -> Any:
        assert op.function
        proto, inputs = self._proto, [Value(f"input{index}") for index in range(count)]
        references = {a.name: Reference(a.name, a.type) for a in call.attribute}
        results = op.function(self, *inputs, **references)
        for value in [results] if isinstance(results, Value) else results:
            if value in inputs or value.name.encode() in proto.output:
                value = self.node("Identity", value)
            proto.output.append(value.name.encode())
        proto.name, proto.domain = op.op_type, op.domain
        proto.input.extend(value.name.encode() for value in inputs)
        proto.attribute.extend(references)
        for domain in sorted({"", *(node.domain for node in proto.node)}):
            proto.opset_import.add(domain=domain, version=self._custom.versions[domain])
        return proto

    def _add(
        self,
        op_type: str | CustomOp,
        inputs: Sequence[Input],
        attributes: Mapping[str, Any],
        outputs: list[Value],
    ) -> None:
        names = [self._name_of(item).encode() for item in inputs]
        node = self._custom.add_node(self._proto, op_type, inputs, attributes)
        for index, value in enumerate(outputs):
            value.name = f"{node.op_type}{len(self._proto.node)}.{index}"
        node.input.extend(names)
        node.output.extend(value.name.encode() for value in outputs)

    def _name_of(self, item: Input) -> str:
        if isinstance(item, OutPort):
            raise PluginError("a function reads a tensor that is not among its inputs", _REMEDY)
        if item is None or isinstance(item, Value):
            return item.name if item else ""
        array = item if isinstance(item, np.ndarray) else np.array(item, np.int64)
        return self.node("Constant", value=array).name
