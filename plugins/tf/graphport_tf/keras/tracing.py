"""A Keras model as a function. As a program, it saves the traced model in a folder."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from graphport import Error, ModelError, UniqueNames
from graphport_tf.files.traces import save_trace
from graphport_tf.keras.allowlist import EXPORT
from graphport_tf.keras.export import FAILURE_NAME
from graphport_tf.keras.loading import gist, load_model


def import_tensorflow() -> Any:
    os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="-1")
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
    import tensorflow

    return tensorflow


def output_names(model: Any, results: Any, tree: Any) -> list[str]:
    """For each tensor of what a model returned: its key, or else the name of its layer."""
    count = len(tree.flatten(results))
    if isinstance(results, dict) and len(results) == count:
        return sorted(results)
    # A Sequential model names one output at most, though its last layer may have several.
    layers = getattr(model, "output_names", None) or []
    return list(layers) if len(layers) == count else [model.layers[-1].name] * count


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
        self.output_names = list(map(names.claim, output_names(self.model, results, self._tree)))

    @property
    def is_recurrent(self) -> bool:
        return any(hasattr(layer, "return_sequences") for layer in self.model._flatten_layers())

    def states(self) -> list[Any]:
        """The variables in which stateful layers keep their values between calls."""
        layers = [layer for layer in self.model._flatten_layers() if getattr(layer, "stateful", 0)]
        found = self._tree.flatten([getattr(layer, "states", None) for layer in layers])
        return [state for state in found if state is not None]

    def _packed(self, inputs: list[Any]) -> Any:
        return self._tree.pack_sequence_as(self._structure, inputs)

    def __call__(self, *inputs: Any) -> list[Any]:
        return list(self._tree.flatten(self.model(self._packed(list(inputs)), training=False)))


def _save(path: Path, folder: Path) -> None:
    traced = KerasModel(path)
    inputs = dict(zip(traced.input_names, traced.inputs, strict=True))

    def named(*tensors: Any) -> dict[str, Any]:
        return dict(zip(traced.output_names, traced(*tensors), strict=True))

    save_trace(named, inputs, "Keras model", folder)


def main(path: Path, folder: Path) -> None:
    try:
        _save(path, folder)
        return
    except Error as error:
        failure = error.cause, error.remedy
    except Exception as error:
        failure = f"TensorFlow cannot trace it: {gist(error)}", EXPORT
    (folder / FAILURE_NAME).write_text(json.dumps(failure))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
