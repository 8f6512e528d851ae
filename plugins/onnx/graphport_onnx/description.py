"""What a model says about itself, beside its graph. It travels in the graph's metadata."""

from collections.abc import Iterator, Mapping
from typing import Any

from graphport_onnx.messages import text

_INNER_PROPERTIES_SINCE = 10
"""Before this IR version only the model has properties, so it takes the others' too."""


def read_description(model: Any) -> dict[str, str]:
    metadata = {key: text(getattr(*field)) for key, field in _texts(model) if getattr(*field)}
    if model.model_version:
        metadata["onnx:model_version"] = str(model.model_version)
    for prefix, entries in _properties(model):
        metadata |= {prefix + text(entry.key): text(entry.value) for entry in entries}
    return metadata


def write_description(model: Any, metadata: Mapping[str, str]) -> None:
    """Fill in a model that has its inputs and outputs."""
    left = dict(metadata)
    for key, (message, field) in _texts(model):
        if key in metadata:
            setattr(message, field, left.pop(key, metadata[key]).encode())
    if "onnx:model_version" in left:
        model.model_version = int(left.pop("onnx:model_version"))
    for prefix, entries in _properties(model):
        for key in [key for key in left if key.startswith(prefix)]:
            if model.ir_version < _INNER_PROPERTIES_SINCE and prefix:
                model.metadata_props.add(key=key.encode(), value=left.pop(key).encode())
            # What remains of our own keys describes tensors that were cut off.
            elif prefix or not key.startswith("onnx:tensor:"):
                entries.add(key=key.removeprefix(prefix).encode(), value=left.pop(key).encode())


def _texts(model: Any) -> Iterator[tuple[str, tuple[Any, str]]]:
    """For each key, the message and the name of the field that holds its text."""
    yield "onnx:doc_string", (model, "doc_string")
    yield "onnx:domain", (model, "domain")
    yield "onnx:graph_doc_string", (model.graph, "doc_string")
    for prefix, info in _interface(model):
        yield f"{prefix}doc_string", (info, "doc_string")
        yield f"{prefix}denotation", (info.type, "denotation")


def _properties(model: Any) -> Iterator[tuple[str, Any]]:
    """Each list of keys and values, with the prefix of its keys. The model's own comes last."""
    yield "onnx:graph:", model.graph.metadata_props
    for prefix, info in _interface(model):
        yield f"{prefix}property:", info.metadata_props
    yield "", model.metadata_props


def _interface(model: Any) -> Iterator[tuple[str, Any]]:
    for info in (*model.graph.input, *model.graph.output):
        yield f"onnx:tensor:{text(info.name)}:", info
