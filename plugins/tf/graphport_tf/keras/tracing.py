"""A Keras model as a function. As a program, it saves the traced model in a folder."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from graphport import Error, ModelError, UniqueNames
from graphport_tf.keras.allowlist import EXPORT
from graphport_tf.keras.loading import gist, load_model


def import_tensorflow() -> Any:
    os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="-1")
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
    import tensorflow

    return tensorflow


class KerasModel:
    """A Keras model as a function of a flat list of inputs."""

    def __init__(self, path: Path) -> None:
        import_tensorflow()
        self.model, self._tree = load_model(path)
        self.inputs: list[Any] = getattr(self.model, "inputs", None) or []
        if not self.inputs:
            raise ModelError("the model does not state its inputs", EXPORT)
        self._structure = getattr(self.model, "input", self.inputs[0])
        names = UniqueNames()
        self.input_names = [names.claim(item.name) for item in self.inputs]
        results = self.model(self._packed(self.inputs), training=False)
        count = len(self._tree.flatten(results))
        # A Sequential model names one output at most, though its last layer may have several.
        layers = getattr(self.model, "output_names", None) or []
        if len(layers) != count:
            layers = [self.model.layers[-1].name] * count
        keys = sorted(results) if isinstance(results, dict) else []
        self.output_names = [names.claim(n) for n in (keys if len(keys) == count else layers)]

    def states(self) -> list[Any]:
        """The variables in which stateful layers keep their values between calls."""
        layers = [layer for layer in self.model._flatten_layers() if getattr(layer, "stateful", 0)]
        found = self._tree.flatten([getattr(layer, "states", None) for layer in layers])
        return [state for state in found if state is not None]

    def _packed(self, inputs: list[Any]) -> Any:
        return self._tree.pack_sequence_as(self._structure, inputs)

    def __call__(self, *inputs: Any) -> list[Any]:
        return list(self._tree.flatten(self.model(self._packed(list(inputs)), training=False)))


def _save(path: Path, folder: Path) -> dict[str, Any]:
    tf = import_tensorflow()
    traced = KerasModel(path)
    specs = [tf.TensorSpec(x.shape, x.dtype, f"input_{i}") for i, x in enumerate(traced.inputs)]

    def serve(*inputs: Any) -> dict[str, Any]:
        return {f"output_{index}": value for index, value in enumerate(traced(*inputs))}

    function = tf.function(serve, input_signature=specs).get_concrete_function()
    root = tf.Module()
    root.saved = list(function.variables)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder / "model"), function, options)
    return {"inputs": traced.input_names, "outputs": traced.output_names}


def main(path: Path, folder: Path) -> None:
    try:
        result = _save(path, folder)
    except Error as error:
        result = {"cause": error.cause, "remedy": error.remedy}
    except Exception as error:
        result = {"cause": f"TensorFlow cannot trace it: {gist(error)}", "remedy": EXPORT}
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
