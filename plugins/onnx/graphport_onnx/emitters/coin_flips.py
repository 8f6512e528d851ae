"""The one source of random numbers that onnxruntime has in every opset from 12 on."""

import numpy as np

import graphport_ops as ops
from graphport import OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value
from graphport_onnx.emitters.tensors import i64


class CoinFlips(ops.Random):
    """0 or 1, with equal chances."""


@emitter(CoinFlips)
def coin_flips(e: NodeWriter, op: CoinFlips, shape: OutPort) -> Value:
    blank = e.node("ConstantOfShape", i64(e, shape))
    seed = None if op.seed is None else int(np.float32(op.seed).view(np.uint32))
    _, mask = e.nodes("Dropout", 2, blank, np.array(0.5, np.float32), np.array(True), seed=seed)
    return e.node("Cast", mask, to=op.dtype)
