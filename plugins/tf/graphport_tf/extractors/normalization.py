"""Biases and normalizations."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, OutPort, extractor
from graphport_ops import build, formulas
from graphport_ops.layouts import NHWC, Layout
from graphport_ops.terms import Term
from graphport_tf.extractors.convolution import Format


@extractor("BiasAdd", "BiasAddV1")
def bias_add(
    b: Builder, x: OutPort, bias: OutPort, *, data_format: Literal["NHWC", "NCHW"] = "NHWC"
) -> OutPort:
    if data_format == "NCHW":
        bias = build.along_axis(b, bias, 1, x.rank)
    return b.add(ops.Add(), x, bias)


@extractor("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def fused_batch_norm(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    offset: OutPort,
    mean: OutPort,
    variance: OutPort,
    *,
    epsilon: float = 1e-4,
    exponential_avg_factor: float = 1.0,
    data_format: Format = "NHWC",
    is_training: bool = True,
) -> list[OutPort]:
    """Outputs: the result, and the running mean and variance. The others serve gradients."""
    layout = Layout.of(data_format)
    data = layout.to_channels_first(b, build.cast(b, x, scale.dtype))
    running = [mean, variance]
    if is_training:
        axes = [0, *range(2, layout.rank)]
        mean, variance = (t.reshape(-1).port for t in formulas.moments(Term(b, data), axes))
        count = Term(b, build.count(b, data, axes)).to(scale.dtype)
        current = [mean, (count / (count - 1).at_least(1) * variance).port]
        running = [
            _blend(b, old, new, exponential_avg_factor)
            for old, new in zip(running, current, strict=True)
        ]
    y = b.add(ops.BatchNorm(epsilon=epsilon), data, scale, offset, mean, variance)
    return [build.cast(b, layout.restore(b, y), x.dtype), *running]


def _blend(b: Builder, old: OutPort, new: OutPort, factor: float) -> OutPort:
    # With a factor of 1, the old value is an empty tensor.
    return new if factor == 1 else (Term(b, old) * (1 - factor) + Term(b, new) * factor).port


@extractor("BatchNormWithGlobalNormalization")
def global_batch_norm(
    b: Builder,
    x: OutPort,
    mean: OutPort,
    variance: OutPort,
    offset: OutPort,
    scale: OutPort,
    *,
    variance_epsilon: float,
    scale_after_normalization: bool,
) -> OutPort:
    if not scale_after_normalization:
        scale = build.full(b, build.shape(b, mean), 1, mean.dtype)
    op = ops.BatchNorm(epsilon=variance_epsilon)
    return NHWC.apply(b, op, x, scale, offset, mean, variance)


@extractor("LRN")
def lrn(
    b: Builder,
    x: OutPort,
    *,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
) -> OutPort:
    # TensorFlow's alpha multiplies the sum of the squares, and ours their mean.
    size = 2 * depth_radius + 1
    op = ops.LRN(size=size, alpha=alpha * size, beta=beta, bias=bias)
    return NHWC.apply(b, op, x)
