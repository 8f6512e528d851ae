"""Loading a Keras file with the Keras that wrote it, and without running code from the file.

Keras 3 reads many files of Keras 2, but means other things by `hard_sigmoid` and by merged masks.
"""

import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from graphport import Error, ModelError, PluginError, UnsupportedError
from graphport_tf.keras.allowlist import EXPORT, require_listed

_SAFE_FROM = (3, 13, 2)
"""Earlier releases of Keras 3 let a file run code or read other files even in safe mode."""


def load_model(path: Path) -> tuple[Any, Any]:
    """The model, and the module with which its Keras flattens and packs nested tensors."""
    with TemporaryDirectory() as scratch:
        if not path.suffix.islower():  # Keras goes by the suffix.
            path = Path(shutil.copy(path, Path(scratch, f"model{path.suffix.lower()}")))
        load = _load_with_keras_2 if _is_of_keras_2(path) else _load_with_keras_3
        return load(path.absolute())


def _is_of_keras_2(path: Path) -> bool:
    """If it is, it is also checked."""
    try:
        # Keras tells its two formats apart by the same test, so it loads the part that we check.
        is_archive = path.suffix == ".keras" and zipfile.is_zipfile(path)
        return _check_archive(path) if is_archive else _check_hdf5(path)
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, zipfile.BadZipFile) as error:
        cause = "not a Keras file, or a damaged one"
        raise ModelError(cause, "Download or save it again.") from error


def _is_old(version: object) -> bool:
    return int(str(version).split(".")[0]) < 3


def _check_archive(path: Path) -> bool:
    import h5py

    with zipfile.ZipFile(path) as archive:
        if not _is_old(json.loads(archive.read("metadata.json"))["keras_version"]):
            return False
        # How it was trained is not loaded.
        require_listed({**json.loads(archive.read("config.json")), "compile_config": None})
        with archive.open("model.weights.h5") as member, h5py.File(member) as weights:
            _require_self_contained(weights)
    return True


def _check_hdf5(path: Path) -> bool:
    import h5py

    with h5py.File(path) as file:

        def text(key: str, default: str = "") -> str:
            value = file.attrs.get(key, default)  # Its type depends on the h5py that wrote it.
            return value.decode() if isinstance(value, bytes) else str(value)

        if "model_config" not in file.attrs:
            remedy = "Load them into their model, and save that with model.save()."
            raise ModelError("the file holds only weights", remedy)
        if not _is_old(text("keras_version", "1")):
            return False
        if text("backend") == "theano" and "kernel_size" in text("model_config"):
            raise UnsupportedError(
                "it was trained on Theano, whose convolutions flip their kernels",
                "Load it with Keras 2.2 on TensorFlow, and save it again.",
            )
        require_listed(json.loads(text("model_config")))
        _require_self_contained(file)
    return True


def _require_self_contained(file: Any) -> None:
    """HDF5 can link to other files, and keep a dataset's bytes in them."""
    import h5py

    def outside(name: str, link: Any) -> str | None:
        if not isinstance(link, h5py.HardLink):
            return name
        item = file[name]
        is_elsewhere = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        return name if is_elsewhere else None

    if name := file.visititems_links(outside):
        cause = f"its entry {name!r:.200} is a link, or is stored in another file"
        raise ModelError(cause, "Save the model again with model.save().")


def _load_with_keras_2(path: Path) -> tuple[Any, Any]:
    if find_spec("tf_keras") is None:
        raise PluginError(
            "reading a file of Keras 2 needs tf-keras, which is not installed",
            "Install it with 'pip install tf-keras', or convert what model.export() writes.",
        )
    import tensorflow
    import tf_keras

    with _explained("Keras 2 cannot load it"):
        return tf_keras.models.load_model(str(path), compile=False), tensorflow.nest


def _load_with_keras_3(path: Path) -> tuple[Any, Any]:
    import keras

    version = tuple(int(part) for part in keras.__version__.split(".")[:3] if part.isdigit())
    if version < _SAFE_FROM:
        cause = f"Keras {keras.__version__} cannot load a file safely"
        raise Error(cause, f"Upgrade it to {'.'.join(map(str, _SAFE_FROM))} or later.")
    with _explained("Keras cannot load it in safe mode"):
        return keras.saving.load_model(path, compile=False, safe_mode=True), keras.tree


@contextmanager
def _explained(failure: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise ModelError(f"{failure}: {gist(error)}", EXPORT) from error


def gist(error: BaseException) -> str:
    """Keras wraps the real cause in messages that quote the model's whole configuration."""
    while error.__context__ is not None and isinstance(error, TypeError):
        error = error.__context__
    return " ".join(str(error).split()).split(". ")[0][:300]
