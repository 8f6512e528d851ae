"""onnxruntime's operators on weights that are quantized in blocks and packed into bytes."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

import graphport_ops as ops
from graphport import (
    Array,
    Builder,
    DType,
    Extraction,
    ModelError,
    OutPort,
    Tensor,
    UnsupportedError,
    extractor,
)
from graphport_onnx.extractors.common import given
from graphport_ops import build, scaled

Bits = Literal[2, 4, 8]


def _stored(port: OutPort, what: str) -> Tensor:
    if port.constant is None:
        raise UnsupportedError(f"its {what} must be constant")
    return port.constant


def _unpacked(port: OutPort, what: str, bits: int, shape: Sequence[int], centered: bool) -> Tensor:
    """Rows of packed numbers, each padded to whole bytes. `centered` subtracts the middle one."""
    packed, rows, width = _stored(port, what), math.prod(shape[:-1]), -(-shape[-1] * bits // 8)
    if packed.dtype is not DType.u8 or packed.size != rows * width or not packed.size:
        raise ModelError(f"its {what} are {packed}, not {rows} rows of {width} bytes")

    def unpack(array: Array) -> Array:
        shifts = np.arange(0, 8, bits, dtype=np.uint8)
        numbers: Array = array.reshape(rows, width, 1) >> shifts & (2**bits - 1)
        numbers = numbers.reshape(rows, -1)[:, : shape[-1]].reshape(shape)
        return (numbers - np.uint8(2 ** (bits - 1))).view(np.int8) if centered else numbers

    dtype = DType[f"{'i' if centered else 'u'}{max(bits, 4)}"]
    return Tensor.computed(dtype, shape, unpack, packed)


@extractor("com.microsoft.MatMulNBits")
def matmul_n_bits(
    b: Builder,
    x: OutPort,
    weights: OutPort,
    scales: OutPort,
    zeros: OutPort | None = None,
    groups: OutPort | None = None,
    bias: OutPort | None = None,
    *,
    node: Extraction,
    K: int,
    N: int,
    block_size: int,
    bits: Bits = 4,
    accuracy_level: int = 0,
    weight_prepacked: Literal[0] = 0,
) -> OutPort:
    """`accuracy_level` is the least precision that the model accepts, so full precision serves."""
    if given(groups):
        raise UnsupportedError("g_idx is not supported", "Quantize it without reordering.")
    if min(K, N, block_size) < 1:
        raise ModelError("K, N and block_size must be positive")
    if accuracy_level == 4:
        node.context.warn(
            "MatMulNBits with accuracy_level 4 lets onnxruntime round activations to 8 bits; "
            "the converted model does not, so its results are closer to the unquantized model's"
        )
    blocks, zeros = -(-K // block_size), given(zeros)
    width = blocks * block_size
    steps = b.constant(_unpacked(weights, "weights", bits, (N, width), centered=not zeros))
    if zeros and zeros.dtype.is_float:
        scales, zeros = (build.reshape(b, port, N, blocks, 1) for port in (scales, zeros))
        matrix = scaled(b, build.reshape(b, steps, N, blocks, block_size), scales, zeros)
        matrix = build.reshape(b, matrix, N, width)
    else:
        inputs = [steps, build.reshape(b, scales, N, blocks)]
        if zeros:
            inputs.append(b.constant(_unpacked(zeros, "zero points", bits, (N, blocks), False)))
        matrix = b.add(ops.Dequantize(axis=1, block_size=block_size), *inputs)
    if width > K:
        x = b.add(ops.Pad(), x, [0] * x.rank, [0] * (x.rank - 1) + [width - K])
    product = b.add(ops.MatMul(transpose_b=True), x, matrix)
    return b.add(ops.Add(), product, bias) if bias else product


@extractor("com.microsoft.GatherBlockQuantized")
def gather_blocks(
    b: Builder,
    table: OutPort,
    indices: OutPort,
    scales: OutPort,
    zeros: OutPort | None = None,
    *,
    bits: Bits = 4,
    block_size: int = 128,
    gather_axis: int = 0,
    quantize_axis: int = 1,
) -> OutPort:
    if table.dtype is DType.u8:
        if quantize_axis not in (-1, table.rank - 1):
            raise UnsupportedError("a table of bytes must be quantized along its last axis")
        *rows, width = _stored(table, "table").shape
        shape = (*rows, width * 8 // bits)
        table = b.constant(_unpacked(table, "entries", bits, shape, centered=not zeros))
        if zeros:
            shape = _stored(scales, "scales").shape
            zeros = b.constant(_unpacked(zeros, "zero points", bits, shape, centered=False))
    op = ops.Dequantize(axis=quantize_axis, block_size=block_size)
    values = b.add(op, table, scales, *([zeros] if zeros else []))
    return b.add(ops.Gather(axis=gather_axis), values, indices)
