"""Restating a node of the newest opset for an older one, or saying what that one lacks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from graphport import DType, OutPort, UnsupportedError
from graphport_onnx import changelog

_OLD_FILTERS = {"linear": "bilinear", "cubic": "bicubic"}


class OpsetError(UnsupportedError):
    """The node needs a newer opset."""


class OpsetTypeError(OpsetError):
    """Only its element type does."""


def downgrade(
    opset: int, op_type: str, inputs: Sequence[Any], attributes: Mapping[str, Any]
) -> tuple[list[Any], dict[str, Any]]:
    """The inputs and attributes that say the same in this opset."""
    _require(opset, changelog.OPERATORS.get(op_type, 0), op_type)
    given, settings = list(inputs), dict(attributes)
    _restate_meanings(opset, op_type, given, settings)
    for name, value in list(settings.items()):
        since, before = changelog.ATTRIBUTES.get((op_type, name), (0, None))
        if since > opset and isinstance(value, int | str) and value == before:
            del settings[name]
        else:
            _require(opset, since, f"{op_type} with '{name}'")
        if isinstance(value, str):
            _require(opset, changelog.MODES.get((op_type, value), 0), f"{op_type} by '{value}'")
    for index in reversed(range(len(given))):
        since, name, was_attribute = changelog.INPUTS.get((op_type, index), (0, "", False))
        if since > opset and (item := given.pop(index)) is not None:
            if not was_attribute or (values := _integers(item)) is None:
                _require(opset, since, f"{op_type} with the input '{name}'")
            elif values:
                settings[name] = values[0] if name == "axis" else values
    require_types(opset, op_type, _dtypes((*given, *settings.values())))
    return given, settings


def require_types(opset: int, op_type: str, dtypes: Iterable[DType]) -> None:
    for dtype in dtypes:
        since = changelog.OPERATOR_TYPES.get((op_type, dtype)) or changelog.TYPES.get(dtype, 0)
        if since > opset:
            raise OpsetTypeError(f"{op_type} of {dtype} needs opset {since}")


def _require(opset: int, since: int, what: str) -> None:
    if since > opset:
        raise OpsetError(f"{what} needs opset {since}")


def _restate_meanings(
    opset: int, op_type: str, inputs: list[Any], attributes: dict[str, Any]
) -> None:
    """Where the same words once meant something else, or a default has changed."""
    shape = inputs[0].shape if inputs and isinstance(inputs[0], OutPort) else None
    match op_type:
        case "Softmax" | "LogSoftmax" | "Hardmax" if opset < 13:
            # They took all the axes from this one on.
            if attributes.setdefault("axis", -1) not in (-1, len(shape or ()) - 1):
                _require(opset, 13, f"{op_type} along an inner axis")
        case "Resize" if opset < 13:
            inputs[1:3] = [np.empty(0, np.float32) if x is None else x for x in inputs[1:3]]
        case "RoiAlign" if opset < 16:
            attributes.setdefault("coordinate_transformation_mode", "half_pixel")
        case "DFT" if opset < 20:
            attributes.setdefault("axis", -2)
        case "GridSample" if opset < 20:
            if shape is not None and len(shape) != 4:
                _require(opset, 20, "GridSample of a volume")
            if "mode" in attributes:
                attributes["mode"] = _OLD_FILTERS.get(attributes["mode"], attributes["mode"])


def _integers(item: Any) -> list[int] | None:
    if isinstance(item, OutPort):
        return item.ints()
    return np.ravel(item).tolist() if isinstance(item, np.ndarray | Sequence) else None


def _dtypes(items: Iterable[Any]) -> Iterable[DType]:
    for item in items:
        if isinstance(item, DType):
            yield item
        elif isinstance(item, OutPort):
            yield item.dtype
        elif isinstance(item, np.ndarray):
            yield DType.of(item.dtype)
