"""Activations that have attributes, and Dropout."""

import math
from typing import Literal

import graphport_ops as ops
from graphport import Builder, DType, Extraction, OutPort, UnsupportedError, extractor
from graphport_onnx.extractors.shaping import flatten
from graphport_ops import build, checks


@extractor("LeakyRelu")
def leaky_relu(b: Builder, x: OutPort, *, alpha: float = 0.01) -> OutPort:
    return b.add(ops.LeakyRelu(slope=alpha), x)


@extractor("PRelu")
def prelu_1(b: Builder, x: OutPort, slope: OutPort) -> OutPort:
    # Before NumPy broadcasting came in, a vector meant one slope for each channel.
    per_channel = slope.rank == 1 and x.rank > 2
    return prelu(b, x, build.along_axis(b, slope, 1, x.rank) if per_channel else slope)


@extractor("PRelu", since=7)
def prelu(b: Builder, x: OutPort, slope: OutPort) -> OutPort:
    return b.add(ops.PRelu(), x, slope)


@extractor("Elu")
def elu(b: Builder, x: OutPort, *, alpha: float = 1.0) -> OutPort:
    return b.add(ops.Elu(alpha=alpha), x)


@extractor("Selu")
def selu_1(b: Builder, x: OutPort, *, alpha: float = 1.6732, gamma: float = 1.0507) -> OutPort:
    return selu(b, x, alpha=alpha, gamma=gamma)


@extractor("Selu", since=6)
def selu(
    b: Builder, x: OutPort, *, alpha: float = ops.Selu.alpha, gamma: float = ops.Selu.gamma
) -> OutPort:
    return b.add(ops.Selu(alpha=alpha, gamma=gamma), x)


@extractor("HardSigmoid")
def hard_sigmoid(b: Builder, x: OutPort, *, alpha: float = 0.2, beta: float = 0.5) -> OutPort:
    return b.add(ops.HardSigmoid(alpha=alpha, beta=beta), x)


@extractor("Gelu", since=20)
def gelu(b: Builder, x: OutPort, *, approximate: Literal["none", "tanh"] = "none") -> OutPort:
    return b.add(ops.Gelu(approximate=approximate == "tanh"), x)


@extractor("Clip")
def clip_1(b: Builder, x: OutPort, *, min: float = -math.inf, max: float = math.inf) -> OutPort:
    return b.add(ops.Clamp(min=min, max=max), x)


@extractor("Clip", since=11)
def clip(
    b: Builder, x: OutPort, low: OutPort | None = None, high: OutPort | None = None
) -> OutPort:
    least, greatest = _bound(low, -math.inf), _bound(high, math.inf)
    if least is not None and greatest is not None:
        return b.add(ops.Clamp(min=least, max=greatest), x)
    raised = x if low is None else b.add(ops.Maximum(), x, build.as_scalar(b, low))
    return raised if high is None else b.add(ops.Minimum(), raised, build.as_scalar(b, high))


def _bound(port: OutPort | None, default: float) -> float | None:
    if port is None:
        return default
    bound: float | None = None if port.value is None else port.value.item()
    return bound


@extractor("Softmax", "LogSoftmax")
def softmax_1(b: Builder, x: OutPort, *, node: Extraction, axis: int = 1) -> OutPort:
    """Until version 13, it works on all the axes from `axis` on, together."""
    if axis == -1 or checks.normalize_axis(axis, x.rank) == x.rank - 1:
        return softmax(b, x, node=node)
    rows = softmax(b, flatten(b, x, axis=axis), node=node)
    return b.add(ops.Reshape(), rows, build.shape(b, x))


@extractor("Softmax", "LogSoftmax", since=13)
def softmax(b: Builder, x: OutPort, *, node: Extraction, axis: int = -1) -> OutPort:
    kind = ops.Softmax if node.source.op_type == "Softmax" else ops.LogSoftmax
    return b.add(kind(axis=axis), x)


@extractor("Identity")
def identity(b: Builder, x: OutPort) -> OutPort:
    return x


@extractor("Dropout")
def dropout(
    b: Builder,
    x: OutPort,
    rate: OutPort | None = None,
    training: OutPort | None = None,
    *,
    node: Extraction,
    ratio: float = 0.5,
    seed: int = 0,
    is_test: int = 1,
) -> list[OutPort]:
    """Outside training, it passes everything through."""
    trains = training is not None and training.ints() != [0]
    if trains and (rate is None or rate.value is None or rate.value.any()):
        raise UnsupportedError("it may run in training mode", "Export the model in inference mode.")
    if not node.uses_output(1):
        return [x]
    dtype = DType.boolean if node.source.version >= 10 else x.dtype
    return [x, build.full(b, build.shape(b, x), 1, dtype)]
