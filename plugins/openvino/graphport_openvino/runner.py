"""Running IR on OpenVINO."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from graphport import Array, Context, Dim, DType, Interface, Symbol, TensorType
from graphport_openvino.devices import compile_model, operators_of, placement
from graphport_openvino.extensions import add_extension

_GUARD = re.compile(r"Node (.*: .*(?:OpenVINO|this runtime).*?) of type (?:Scatter|ReverseSeq)")


def read_model(
    path: Path, wanted: Interface | None, context: Context
) -> tuple[Any, Any, Any, Interface]:
    """The package, a core, the model as it is or cut, and its interface."""
    # Importing openvino would report usage. This process is the runner's own.
    os.environ["CI"] = "true"
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    for file in context.options["openvino_extensions"]:
        add_extension(core, file)
    model = core.read_model(path)
    nodes = [node for node in model.get_ops() if node.get_type_name() != "Result"]
    ports = {name: port for node in nodes for port in node.outputs() for name in port.names}
    inputs = {_name(port): _type(port) for port in model.inputs}
    own = Interface(inputs, [_name(port) for port in model.outputs], frozenset(ports))
    if wanted:
        _start_anew(nodes, ports)
        model = _cut(openvino, ports, wanted)
    return openvino, core, model, wanted or own


class OpenVinoSession:
    def __init__(self, path: Path, wanted: Interface | None, context: Context) -> None:
        openvino, core, model, interface = read_model(path, wanted, context)
        compiled = compile_model(openvino, core, model, context)
        device, precision = placement(compiled, context)
        self.interface = replace(interface, device=device, precision=precision)
        self._request = compiled.create_infer_request()

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        self._request.reset_state()
        return self.resume(feeds)

    def resume(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        # On one thread, OpenVINO 2026.5 loses the errors of a synchronous run.
        self._request.start_async([feeds[name] for name in self.interface.inputs])
        try:
            self._request.wait()
        except RuntimeError as error:
            if guard := _GUARD.search(str(error)):
                raise OverflowError(guard[1]) from None
            raise
        results = self._request.results
        return [np.array(results[index]) for index in range(len(self.interface.outputs))]


def _start_anew(nodes: Sequence[Any], ports: dict[str, Any]) -> None:
    """A cut has no Assign layers, so each variable gives way to its initial value."""
    for node in nodes:
        if node.get_type_name() == "ReadValue" and node.inputs():
            ports |= dict.fromkeys(node.output(0).names, node.input_value(0))
            for consumer in node.output(0).get_target_inputs():
                consumer.replace_source_output(node.input_value(0))


def _cut(openvino: Any, ports: Mapping[str, Any], wanted: Interface) -> Any:
    parameters = []
    for name in wanted.inputs:
        port = ports[name]
        parameter = operators_of(openvino).Parameter(port.element_type, port.partial_shape)
        for consumer in port.get_target_inputs():
            consumer.replace_source_output(parameter.output(0))
        parameters.append(parameter)
    # An output that is one of the model's own inputs has nothing that computes it.
    given = {name: new.output(0) for name, new in zip(wanted.inputs, parameters, strict=True)}
    results = [
        given[name] if ports[name].node.get_type_name() == "Parameter" else ports[name]
        for name in wanted.outputs
    ]
    return openvino.Model([operators_of(openvino).Result(port) for port in results], parameters)


def _name(port: Any) -> str:
    return str(port.any_name if port.names else port.node.friendly_name)


def _type(port: Any) -> TensorType:
    dtype = DType[port.element_type.to_string()]
    return TensorType(dtype, tuple(map(_dim, port.partial_shape)))


def _dim(dim: Any) -> Dim:
    if dim.is_static:
        return int(dim.get_length())
    return Symbol("", max(dim.min_length, 0), dim.max_length if dim.max_length >= 0 else inf)
