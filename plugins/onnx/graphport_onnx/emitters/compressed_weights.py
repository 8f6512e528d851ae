"""Compressed weights."""

from graphport import OutPort, emitter
from graphport_onnx.emitter import NodeWriter, Value
from graphport_onnx.lowerings.compressed_weights import ProductWeights


@emitter(ProductWeights)
def product_weights(e: NodeWriter, op: ProductWeights, *inputs: OutPort) -> Value:
    axis = 0 if op.block_size else 1
    return e.node("DequantizeLinear", *inputs, axis=axis, block_size=op.block_size or None)
