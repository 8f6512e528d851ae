"""Running IR with the plain kernels that OpenVINO folds constants with.

No device and no optimisation takes part, so this is a second opinion on what a file says.
Many layers, such as convolutions, have no such kernel.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from graphport import Array, Context, Interface
from graphport_openvino.runner import read_model


class ReferenceSession:
    def __init__(self, path: Path, wanted: Interface | None, context: Context) -> None:
        self._openvino, _, self._model, self.interface = read_model(path, wanted, context)

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        model, new = self._model, self._openvino.Tensor
        arrays = [
            np.array(feeds[name], port.element_type.to_dtype(), order="C")
            for name, port in zip(self.interface.inputs, model.inputs, strict=True)
        ]
        # Some kernels do not size their outputs, so the model is told the sizes.
        for parameter, array in zip(model.get_parameters(), arrays, strict=True):
            parameter.set_partial_shape(self._openvino.PartialShape(list(array.shape)))
        model.validate_nodes_and_infer_types()
        results = [
            new(port.element_type, port.shape if port.partial_shape.is_static else [0])
            for port in model.outputs
        ]
        if not model.evaluate(results, list(map(new, arrays))):
            raise RuntimeError("a layer has no reference kernel")
        return [np.array(tensor.data) for tensor in results]
