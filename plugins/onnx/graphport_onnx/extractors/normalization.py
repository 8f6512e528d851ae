"""Normalizations."""

from collections.abc import Sequence
from typing import Literal

import graphport_ops as ops
from graphport import (
    Builder,
    DType,
    Extraction,
    ModelError,
    OutPort,
    Ports,
    UnsupportedError,
    extractor,
)
from graphport_onnx.extractors.common import Ints
from graphport_onnx.values import dtype_of
from graphport_ops import build, formulas
from graphport_ops.terms import Term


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
) -> Ports:
    """Without `spatial`, each position has its own values."""
    unit = [1] if x.shape is not None and x.rank == 1 else []  # A vector has one channel.
    x = build.unsqueeze(b, x, unit)
    if training_mode:
        y, *running = _training(b, x, (scale, bias), (mean, variance), epsilon, momentum)
        return [build.squeeze(b, y, unit), *running]
    if any(node.source.outputs[1:]):
        raise UnsupportedError("it runs in training mode", "Export the model in inference mode.")
    vectors = [build.cast(b, port, x.dtype) for port in (scale, bias, mean, variance)]
    op = ops.BatchNorm(epsilon=epsilon)
    if spatial or scale.rank == 1:
        return build.squeeze(b, b.add(op, x, *vectors), unit)
    rows = b.add(ops.Reshape(special_zero=True), x, [0, -1])
    normalized = b.add(op, rows, *(build.as_vector(b, vector) for vector in vectors))
    return b.add(ops.Reshape(), normalized, build.shape(b, x))


def _training(
    b: Builder,
    x: OutPort,
    learned: Sequence[OutPort],
    running: Sequence[OutPort],
    epsilon: float,
    momentum: float,
) -> list[OutPort]:
    """Normalize by the batch's own moments, and give the next running ones."""
    moments = [
        term.reshape(-1) for term in formulas.moments(Term(b, x).widened(), [0, *range(2, x.rank)])
    ]
    vectors = (build.cast(b, port, x.dtype) for port in (*learned, *(m.port for m in moments)))
    updated = (
        (Term(b, old) * momentum + new.to(old.dtype) * (1 - momentum)).port
        for old, new in zip(running, moments, strict=True)
    )
    return [b.add(ops.BatchNorm(epsilon=epsilon), x, *vectors), *updated]


@extractor("GroupNormalization", since=18)
def group_norm(
    b: Builder,
    x: OutPort,
    scale: OutPort,
    bias: OutPort,
    *,
    node: Extraction,
    num_groups: int,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> OutPort:
    """Until version 21, the scale and the bias are for each group, not for each channel."""
    data = Term(b, x)
    if num_groups < 1 or (isinstance(x.dims[1], int) and x.dims[1] % num_groups):
        raise ModelError(f"{x.dims[1]} channels cannot form {num_groups} groups")
    members = Term(b, build.count(b, x, range(1, x.rank))) / num_groups
    groups = data.reshape(data.size(0), num_groups, members)
    if node.source.version < 21:
        return (
            groups.apply(ops.InstanceNorm(epsilon=epsilon), scale, bias).reshape(data.shape()).port
        )
    stashed = groups if x.dtype is DType.f64 else groups.to(dtype_of(stash_type))
    y = stashed.apply(ops.MVN(axes=[2], epsilon=epsilon)).to(x.dtype).reshape(data.shape())
    return (y * build.along_axis(b, scale, 1, x.rank) + build.along_axis(b, bias, 1, x.rank)).port


@extractor("MeanVarianceNormalization", since=9)
def mean_variance_norm(
    b: Builder, x: OutPort, *, axes: Ints = (0, 2, 3), epsilon: float = 1e-9
) -> OutPort:
    data = Term(b, x).widened()
    mean, variance = formulas.moments(data, axes or range(x.rank))
    return ((data - mean) / (variance.apply(ops.Sqrt()) + epsilon)).to(x.dtype).port


@extractor("LpNormalization")
def lp_norm(b: Builder, x: OutPort, *, axis: int = -1, p: Literal[1, 2] = 2) -> OutPort:
    data = Term(b, x).widened()
    norm = (abs(data) if p == 1 else data * data).sum(axis, keep_dims=True)
    norm = norm if p == 1 else norm.apply(ops.Sqrt())
    return (data / formulas.safe_divisor(norm)).to(x.dtype).port


@extractor("InstanceNormalization")
def instance_norm(
    b: Builder, x: OutPort, scale: OutPort, bias: OutPort, *, epsilon: float = 1e-5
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
    mean, variance = formulas.moments(
        Term(b, x).to(dtype_of(stash_type)), range(axis % x.rank, x.rank)
    )
    return [y, mean.port, (1 / (variance + epsilon).apply(ops.Sqrt())).port]


@extractor("LRN")
def lrn(
    b: Builder, x: OutPort, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0
) -> OutPort:
    return b.add(ops.LRN(size=size, alpha=alpha, beta=beta, bias=bias), x)
