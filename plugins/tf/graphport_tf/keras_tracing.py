"""Loading a Keras file in safe mode. As a program, it saves the traced model in a folder."""

import json
import os
import shutil
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from graphport import Error, ModelError, UniqueNames

_SAFE_FROM = (3, 13, 2)
"""Earlier releases of Keras let a file run code or read other files even in safe mode."""
_EXPORT = "Load it yourself, call model.export('folder'), and convert that folder."


def import_tensorflow() -> Any:
    os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="-1")
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", TF_ENABLE_ONEDNN_OPTS="0")
    import tensorflow

    return tensorflow


class KerasModel:
    """A Keras model as a function of a flat list of inputs."""

    def __init__(self, path: Path) -> None:
        import_tensorflow()
        import keras

        version = tuple(int(part) for part in keras.__version__.split(".")[:3] if part.isdigit())
        if version < _SAFE_FROM:
            cause = f"Keras {keras.__version__} cannot load a file safely"
            raise Error(cause, f"Upgrade it to {'.'.join(map(str, _SAFE_FROM))} or later.")
        if path.suffix.lower() == ".keras" and not zipfile.is_zipfile(path):
            raise ModelError("not a Keras file, or a damaged one", "Download or save it again.")
        self._tree = keras.tree
        with TemporaryDirectory() as scratch:
            if not path.suffix.islower():  # Keras goes by the suffix.
                path = Path(shutil.copy(path, Path(scratch, f"model{path.suffix.lower()}")))
            try:
                self.model = keras.saving.load_model(path.absolute(), compile=False, safe_mode=True)
            except Exception as error:
                cause = f"Keras cannot load it in safe mode: {_gist(error)}"
                if "No model config" in cause:
                    remedy = "Load them into their model, and save that with model.save()."
                    raise ModelError("the file holds only weights", remedy) from error
                raise ModelError(cause, _EXPORT) from error
        self.inputs: list[Any] = getattr(self.model, "inputs", None) or []
        if not self.inputs:
            raise ModelError("the model does not state its inputs", _EXPORT)
        self._structure = getattr(self.model, "input", self.inputs[0])
        names = UniqueNames()
        self.input_names = [names.claim(item.name) for item in self.inputs]
        results = self.model(self._packed(self.inputs), training=False)
        layers = getattr(self.model, "output_names", None) or [self.model.layers[-1].name]
        keys = sorted(results) if isinstance(results, dict) else []
        self.output_names = [names.claim(n) for n in (keys if len(keys) == len(layers) else layers)]

    def _packed(self, inputs: list[Any]) -> Any:
        return self._tree.pack_sequence_as(self._structure, inputs)

    def __call__(self, *inputs: Any) -> list[Any]:
        return list(self._tree.flatten(self.model(self._packed(list(inputs)), training=False)))


def _gist(error: BaseException) -> str:
    """Keras wraps the real cause in messages that quote the model's whole configuration."""
    while error.__context__ is not None and isinstance(error, TypeError):
        error = error.__context__
    return " ".join(str(error).split()).split(". ")[0][:300]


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
        result = {"cause": f"TensorFlow cannot trace it: {_gist(error)}", "remedy": _EXPORT}
    (folder / "result.json").write_text(json.dumps(result))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
