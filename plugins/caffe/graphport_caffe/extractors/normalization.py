"""Layers that normalize, scale or shift."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

import graphport_ops as ops
from graphport import (
    Array,
    Builder,
    DType,
    ModelError,
    OutPort,
    Shape,
    ShapeError,
    Tensor,
    extractor,
)
from graphport.text_format import Message
from graphport_caffe.extractors.common import axis_of
from graphport_caffe.weights import Blobs
from graphport_ops import build, formulas
from graphport_ops.build import affine
from graphport_ops.checks import require_layout
from graphport_ops.terms import Term


def _channels(x: OutPort) -> Shape:
    """The shape of a vector with a value for each channel."""
    return x.dims[axis_of(x, 1) : 2]


def _scale_and_shift(b: Builder, x: OutPort, scale: OutPort, shift: OutPort) -> OutPort:
    x = b.add(ops.Multiply(), x, build.along_axis(b, scale, 1, x.rank))
    return b.add(ops.Add(), x, build.along_axis(b, shift, 1, x.rank))


def _by_batch_statistics(b: Builder, x: OutPort, epsilon: float) -> OutPort:
    return b.add(ops.MVN(axes=[0, *range(2, x.rank)], epsilon=float(epsilon)), x)


@extractor("BatchNorm")
def batch_norm(
    b: Builder,
    x: OutPort,
    *,
    blobs: Blobs,
    eps: float = 1e-5,
    use_global_stats: bool | None = None,
    scale_bias: bool = False,
    scale_filler: Message | None = None,
    bias_filler: Message | None = None,
    phase: str = "TEST",
) -> OutPort:
    if scale_bias or scale_filler is not None or bias_filler is not None:
        return _nvidia_batch_norm(b, x, blobs, eps, phase)
    *sums, count = blobs.fitted(_channels(x), _channels(x), [1])
    if not (phase == "TEST" if use_global_stats is None else use_global_stats):
        return _by_batch_statistics(b, x, eps)
    shape = sums[0].shape
    neutral = (np.broadcast_to(np.float32(value), shape) for value in (1, 0))
    statistics = (Tensor.computed(DType.f32, shape, _average, total, count) for total in sums)
    return b.add(ops.BatchNorm(epsilon=float(eps)), x, *neutral, *statistics)


def _average(total: Array, count: Array) -> Array:
    """A statistic is stored as a sum, with the weight that it has gathered."""
    return total * (1 / count if count else count)


def _nvidia_batch_norm(b: Builder, x: OutPort, blobs: Blobs, eps: float, phase: str) -> OutPort:
    """It learns a scale and a shift, and stores averages, so its one-element blob is unused."""
    pair, eps = [_channels(x)] * 2, max(float(eps), 1e-5)
    sizes = [tensor.size for tensor in blobs.tensors]
    if len(sizes) == 5 and sizes[4] == 1:  # The order of the versions that came with DIGITS.
        scale, shift, mean, variance, _ = blobs.take(b, *pair, *pair, [1])
    else:
        mean, variance, _, scale, shift = blobs.take(b, *pair, [1], *pair)
    if phase == "TRAIN":
        return _scale_and_shift(b, _by_batch_statistics(b, x, eps), scale, shift)
    return b.add(ops.BatchNorm(epsilon=eps), x, scale, shift, mean, variance)


@extractor("BN")
def bn(
    b: Builder,
    x: OutPort,
    *,
    blobs: Blobs,
    eps: float = 1e-5,
    bn_mode: Literal["LEARN", "INFERENCE"] | None = None,
) -> OutPort:
    """PSPNet's has four blobs. SegNet's has two, and the statistics folded in or from the batch."""
    if bn_mode is None and len(blobs.tensors) != 2:
        return b.add(ops.BatchNorm(epsilon=float(eps)), x, *blobs.take(b, *[_channels(x)] * 4))
    scale, shift = blobs.take(b, *[_channels(x)] * 2)
    x = x if bn_mode == "INFERENCE" else _by_batch_statistics(b, x, 1e-9)
    return _scale_and_shift(b, x, scale, shift)


def _covered(x: OutPort, given: OutPort | None, axis: int, num_axes: int) -> range:
    """The axes of `x` that a second bottom, or else the layer's own weights, lie along."""
    if (given.rank if given else num_axes) == 0:
        return range(0)
    first = axis_of(x, axis)
    last = first + given.rank if given else x.rank if num_axes == -1 else first + num_axes
    if not first <= last <= x.rank:
        raise ShapeError(f"{x.type} has no {last - first} axes from axis {axis} on")
    return range(first, last)


def _aligned(b: Builder, values: OutPort, axes: range, rank: int) -> OutPort:
    return build.unsqueeze(b, values, [a for a in range(rank) if a not in axes] if axes else [])


@extractor("Scale")
def scale_(
    b: Builder,
    x: OutPort,
    given: OutPort | None = None,
    *,
    blobs: Blobs,
    axis: int = 1,
    num_axes: int = 1,
    bias_term: bool = False,
) -> OutPort:
    axes = _covered(x, given, axis, num_axes)
    own = blobs.take(b, *[x.dims[axes.start : axes.stop]] * ((given is None) + bias_term))
    scale, *bias = (_aligned(b, port, axes, x.rank) for port in ([given, *own] if given else own))
    y = b.add(ops.Multiply(), x, scale)
    return b.add(ops.Add(), y, *bias) if bias else y


@extractor("Bias")
def bias_(
    b: Builder,
    x: OutPort,
    given: OutPort | None = None,
    *,
    blobs: Blobs,
    axis: int = 1,
    num_axes: int = 1,
) -> OutPort:
    axes = _covered(x, given, axis, num_axes)
    own = blobs.take(b, *[x.dims[axes.start : axes.stop]] * (given is None))
    return b.add(ops.Add(), x, _aligned(b, given or own[0], axes, x.rank))


@extractor("LRN")
def lrn(
    b: Builder,
    x: OutPort,
    *,
    local_size: int = 5,
    alpha: float = 1,
    beta: float = 0.75,
    k: float = 1,
    norm_region: Literal["ACROSS_CHANNELS", "WITHIN_CHANNEL"] = "ACROSS_CHANNELS",
) -> OutPort:
    require_layout(x, "NCHW")
    if local_size < 1 or local_size % 2 == 0:
        raise ModelError(f"its local_size is {local_size}, but must be odd")
    if norm_region == "ACROSS_CHANNELS":
        op = ops.LRN(size=local_size, alpha=float(alpha), beta=float(beta), bias=float(k))
        return b.add(op, x)
    pads = [local_size // 2] * 2
    mean = ops.AvgPool(kernel=[local_size] * 2, pads_begin=pads, pads_end=pads, count_pads=True)
    # Within a channel, Caffe adds 1 whatever k is.
    base = affine(b, b.add(mean, b.add(ops.Multiply(), x, x)), alpha, 1)
    return b.add(ops.Multiply(), x, b.add(ops.Power(), base, -beta))


@extractor("MVN")
def mvn(
    b: Builder,
    x: OutPort,
    *,
    normalize_variance: bool = True,
    across_channels: bool = False,
    eps: float = 1e-9,
) -> OutPort:
    x = build.unsqueeze(b, x, range(x.rank, 4))  # Caffe gives its top four axes.
    mean, variance = formulas.moments(Term(b, x), range(1 if across_channels else 2, x.rank))
    centered = Term(b, x) - mean
    # Unlike the MVN operator, Caffe adds eps after taking the root.
    return (centered / (variance.apply(ops.Sqrt()) + eps) if normalize_variance else centered).port


@extractor("Normalize")
def normalize(
    b: Builder,
    x: OutPort,
    *,
    blobs: Blobs,
    across_spatial: bool = True,
    channel_shared: bool = True,
    eps: float = 1e-10,
) -> OutPort:
    (scale,) = blobs.take(b, [] if channel_shared else _channels(x))
    axes = list(range(1, x.rank)) if across_spatial else [1]
    total = b.add(ops.ReduceSum(keep_dims=True), b.add(ops.Multiply(), x, x), axes)
    y = b.add(ops.Divide(), x, b.add(ops.Sqrt(), b.add(ops.Add(), total, eps)))
    return b.add(ops.Multiply(), y, build.along_axis(b, scale, 1, x.rank))


@extractor("Softmax")
def softmax(b: Builder, x: OutPort, *, axis: int = 1) -> OutPort:
    return b.add(ops.Softmax(axis=axis_of(x, axis)), x)


@extractor("Mean")
def mean_(
    b: Builder,
    *bottoms: OutPort,
    operation: Literal["ADD", "SUBTRACT"],
    value: Sequence[float],
    input_scale: float = 1,
    mean_scale: float = 1,
    output_scale: float = 1,
) -> list[OutPort]:
    """FlowNet's. The values repeat over the channels."""
    means = np.array(value, np.float32) * (mean_scale if operation == "ADD" else -mean_scale)
    tops = []
    for x in bottoms:
        repeats = b.add(ops.Divide(), build.shape(b, x, [1]), len(value))
        shift = build.along_axis(b, b.add(ops.Tile(), means, repeats), 1, x.rank)
        tops.append(affine(b, b.add(ops.Add(), affine(b, x, input_scale), shift), output_scale))
    return tops
