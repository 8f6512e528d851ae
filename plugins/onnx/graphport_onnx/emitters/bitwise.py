"""Operators on the bits of integers."""

from graphport_onnx.emitters.elementwise import plain
from graphport_onnx.emitters.table import emits
from graphport_ops.bitwise import BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor

emits(BitwiseAnd, BitwiseNot, BitwiseOr, BitwiseXor)(plain)
