"""TensorFlow's models in memory. They are recognized without importing TensorFlow."""

import re
from pathlib import Path
from typing import Any

from graphport import Context, ObjectKind, deferred

# The first node's name and the start of its op, or the same as text.
_GRAPH_START = rb"\n[\x80-\xff]{0,4}[\0-\x7f]\n[\x80-\xff]?[\0-\x7f][\w./>-]+\x12|node \{"
_HDF5_START = b"\x89HDF\r\n\x1a\n"


def _derives_from(given: object, packages: tuple[str, ...], *names: str) -> bool:
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] in packages
        for kind in type(given).__mro__
    )


def _suffix(given: object) -> str:
    """That of the file whose bytes these are, if it is one of TensorFlow's."""
    if not isinstance(given, bytes):
        return ""
    if given.startswith(b"PK\x03\x04"):  # A ZIP file lists its members at the end.
        return ".keras" if b"model.weights.h5" in given[-4096:] else ""
    return (
        ".h5" if given.startswith(_HDF5_START) else ".pb" if re.match(_GRAPH_START, given) else ""
    )


def _is_graph_def(given: object) -> bool:
    descriptor = getattr(type(given), "DESCRIPTOR", None)
    return getattr(descriptor, "full_name", "") == "tensorflow.GraphDef"


def _is_graph(given: object) -> bool:
    return _derives_from(given, ("tensorflow",), "Graph")


def _is_keras_model(given: object) -> bool:
    return _derives_from(given, ("keras", "tf_keras"), "Model")


def _is_function(given: object) -> bool:
    return _derives_from(given, ("tensorflow",), "PolymorphicFunction", "ConcreteFunction")


def _write(data: bytes, path: Path) -> Path:
    path.write_bytes(data)
    return path


def _save_bytes(data: bytes, folder: Path, context: Context) -> Path:
    return _write(data, folder / f"model{_suffix(data)}")


def _save_graph_def(graph: Any, folder: Path, context: Context) -> Path:
    return _write(graph.SerializeToString(), folder / "model.pb")


def _save_graph(graph: Any, folder: Path, context: Context) -> Path:
    return _save_graph_def(graph.as_graph_def(), folder, context)


OBJECTS = (
    ObjectKind("TensorFlow bytes", lambda given: bool(_suffix(given)), _save_bytes),
    ObjectKind("GraphDef", _is_graph_def, _save_graph_def),
    ObjectKind("tf.Graph", _is_graph, _save_graph),
    ObjectKind("tf.function", _is_function, deferred("graphport_tf.files.functions:save")),
    ObjectKind("Keras model", _is_keras_model, deferred("graphport_tf.keras.live_models:save")),
)
