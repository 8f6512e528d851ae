"""Which version of ONNX's operators is written."""

from graphport import Context

DEFAULT_OPSET = 21


def opset_of(context: Context) -> int:
    return DEFAULT_OPSET
