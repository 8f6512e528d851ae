"""ONNX models in memory: a ModelProto, or its bytes."""

from pathlib import Path
from typing import Any

from graphport import Context, ObjectKind, UnsupportedError


def _is_serialized(given: object) -> bool:
    """It starts with the ir_version. A SavedModel starts alike, but with the number 1."""
    return isinstance(given, bytes) and b"\x08\x02" <= given[:2] < b"\x08\x20"


def _is_proto(given: object) -> bool:
    return getattr(getattr(type(given), "DESCRIPTOR", None), "full_name", "") == "onnx.ModelProto"


def _save_bytes(data: bytes, folder: Path, context: Context) -> Path:
    (folder / "model.onnx").write_bytes(data)
    return folder / "model.onnx"


def _save_proto(model: Any, folder: Path, context: Context) -> Path:
    from google.protobuf.message import EncodeError

    try:
        data = model.SerializeToString()
    except (EncodeError, ValueError) as error:
        raise UnsupportedError(
            f"protobuf cannot serialize it, as happens from 2 GiB on ({error})",
            "Save it with onnx.save(..., save_as_external_data=True), and give the path.",
        ) from error
    return _save_bytes(data, folder, context)


OBJECTS = (
    ObjectKind("ONNX bytes", _is_serialized, _save_bytes),
    ObjectKind("onnx.ModelProto", _is_proto, _save_proto),
)
