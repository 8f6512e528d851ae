"""Which version of ONNX's operators is written."""

from typing import Any

from graphport import Context, UsageError

OPSETS = range(11, 24)
DEFAULT_OPSET = 21
_FIRST_OPSETS = {6: 11, 7: 12, 8: 15, 9: 19, 10: 21, 11: 23}
"""For each version of the file format, the first opset that was released with it."""


def opset_of(context: Context) -> int:
    return context.options["opset"] or DEFAULT_OPSET


def ir_version(opset: int) -> int:
    return max(version for version, first in _FIRST_OPSETS.items() if first <= opset)


def parse_opset(given: Any) -> int:
    if (opset := int(str(given))) not in OPSETS:
        raise ValueError(given)
    return opset


def require_onnx_target(context: Context) -> None:
    if context.options["opset"] and context.target != "onnx" and not context.is_scratch:
        raise UsageError("--opset only applies to onnx", "Write an .onnx file, or drop it.")
