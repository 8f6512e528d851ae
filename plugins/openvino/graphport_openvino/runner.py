"""Running IR on OpenVINO's CPU plugin, in full precision."""

import os
import sys
from collections.abc import Mapping, Sequence
from math import inf
from pathlib import Path
from typing import Any

import numpy as np

from graphport import Array, Context, Dim, DType, Interface, Symbol, TensorType


class OpenVinoSession:
    def __init__(self, path: Path, wanted: Interface | None, context: Context) -> None:
        # Importing openvino would report usage. This process is the runner's own.
        os.environ["CI"] = "true"
        sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
        import openvino

        core = openvino.Core()
        model = core.read_model(path)
        inputs = {_name(port): _type(port) for port in model.inputs}
        self.interface = Interface(inputs, [_name(port) for port in model.outputs])
        settings = {"INFERENCE_PRECISION_HINT": "f32", "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0"}
        self._compiled = core.compile_model(model, "CPU", settings)

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        results = self._compiled([feeds[name] for name in self.interface.inputs])
        return [np.array(results[index]) for index in range(len(self.interface.outputs))]


def _name(port: Any) -> str:
    return str(port.any_name if port.names else port.node.friendly_name)


def _type(port: Any) -> TensorType:
    dtype = DType[port.element_type.to_string()]
    return TensorType(dtype, tuple(map(_dim, port.partial_shape)))


def _dim(dim: Any) -> Dim:
    if dim.is_static:
        return int(dim.get_length())
    return Symbol("", max(dim.min_length, 0), dim.max_length if dim.max_length >= 0 else inf)
