"""Normalizations."""

import graphport_ops as ops
from graphport import Builder, Extraction, OutPort, UnsupportedError, extractor
from graphport_onnx.extractors.common import Ints
from graphport_onnx.values import dtype_of
from graphport_ops import build


@extractor("BatchNormalization")
def batch_norm(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    bias: OutPort,
    mean: OutPort,
    variance: OutPort,
    *,
    node: Extraction,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    spatial: int = 1,
    is_test: int = 1,
    consumed_inputs: Ints = (),
) -> OutPort:
    """`momentum` only concerns training. Without `spatial`, each position has its own values."""
    if training_mode or any(node.source.outputs[1:]):
        raise UnsupportedError("it runs in training mode", "Export the model in inference mode.")
    vectors = [build.cast(b, port, x.dtype) for port in (scale, bias, mean, variance)]
    op = ops.BatchNorm(epsilon=epsilon)
    if spatial or scale.rank == 1:
        return b.add(op, x, *vectors)
    rows = b.add(ops.Reshape(special_zero=True), x, [0, -1])
    normalized = b.add(op, rows, *(build.as_vector(b, vector) for vector in vectors))
    return b.add(ops.Reshape(), normalized, build.shape(b, x))


@extractor("InstanceNormalization")
def instance_norm(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    bias: OutPort,
    *,
    epsilon: float = 1e-5,
    consumed_inputs: Ints = (),
) -> OutPort:
    return b.add(ops.InstanceNorm(epsilon=epsilon), x, scale, bias)


@extractor("LayerNormalization")
def layer_norm(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    bias: OutPort | None = None,
    *,
    node: Extraction,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[OutPort]:
    y = b.add(ops.LayerNorm(axis=axis, epsilon=epsilon), x, scale, *([bias] if bias else []))
    if not node.uses_output(1) and not node.uses_output(2):
        return [y]
    average, axes = ops.ReduceMean(keep_dims=True), list(range(axis % x.rank, x.rank))
    x = build.cast(b, x, dtype_of(stash_type))
    mean = b.add(average, x, axes)
    centered = b.add(ops.Subtract(), x, mean)
    variance = b.add(average, b.add(ops.Multiply(), centered, centered), axes)
    deviation = b.add(ops.Sqrt(), b.add(ops.Add(), variance, epsilon))
    return [y, mean, b.add(ops.Divide(), 1, deviation)]


@extractor("LRN")
def lrn(
    b: Builder, x: OutPort, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> OutPort:
    return b.add(ops.LRN(size=size, alpha=alpha, beta=beta, bias=bias), x)
