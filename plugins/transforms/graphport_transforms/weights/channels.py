"""What a node does to each channel of a tensor, where it treats all of a channel alike."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

import graphport_ops as ops
from graphport import Array, Node, OutPort
from graphport.dims import product

_LARGEST = 2.0**20
"""Larger constants are masks and rounding tricks, which depend on where rounding happens."""

ARITHMETIC = (ops.Add, ops.Subtract, ops.Multiply, ops.Divide, ops.Negative, ops.BatchNorm)
LAYOUT_OPS = (ops.Transpose, ops.Reshape, ops.Squeeze, ops.Unsqueeze)


@dataclass(frozen=True)
class Affine:
    """x * scale + shift. Each is one f64, or one for each channel."""

    scale: Array = field(default_factory=lambda: np.ones(()))
    shift: Array = field(default_factory=lambda: np.zeros(()))

    def then(self, other: Affine) -> Affine:
        return Affine(self.scale * other.scale, self.shift * other.scale + other.shift)

    def reordered(self, order: Array) -> Affine:
        return Affine(*(part[order] if part.ndim else part for part in (self.scale, self.shift)))

    @property
    def scales(self) -> bool:
        return bool(np.any(self.scale != 1))

    @property
    def is_moderate(self) -> bool:
        return all(np.all(np.abs(part) <= _LARGEST) for part in (self.scale, self.shift))


def per_channel(port: OutPort, rank: int, axis: int, channels: int) -> Array | None:
    """The values of a constant that, against a tensor of this rank, varies only along `axis`."""
    tensor = port.constant
    if tensor is None or len(tensor.shape) > rank:
        return None
    if tensor.size == 1:
        return tensor.array().astype(np.float64).reshape(())
    sizes = (1,) * (rank - len(tensor.shape)) + tensor.shape
    if not tensor.size == channels == sizes[axis]:
        return None
    return tensor.array().astype(np.float64).reshape(-1)


def data_input(node: Node) -> OutPort:
    """Of an arithmetic node's inputs, the one that is not the constant."""
    first, *others = node.sources
    return others[0] if len(others) == 1 and first.constant is not None else first


def affine_of(node: Node, x: OutPort, axis: int, channels: int) -> Affine | None:
    """What the node does to its input `x`, if that is a constant scale and shift per channel."""
    if not isinstance(node.op, ARITHMETIC) or x is not data_input(node) or x.shape is None:
        return None
    if x.shape != node.out_port().shape:
        return None
    with np.errstate(all="ignore"):
        affine = _affine_of(node, x, axis, channels)
    return affine if affine and affine.is_moderate else None


def _affine_of(node: Node, x: OutPort, axis: int, channels: int) -> Affine | None:
    op, sources = node.op, node.sources
    negation = Affine(scale=-np.ones(()))
    if isinstance(op, ops.Negative):
        return negation
    if isinstance(op, ops.BatchNorm):
        vectors = [
            v for port in sources[1:] if (v := per_channel(port, 1, 0, channels)) is not None
        ]
        if axis != 1 or len(vectors) < 4:
            return None
        scale, bias, mean, variance = vectors
        factor = scale / np.sqrt(variance + op.epsilon)
        return Affine(factor, bias - mean * factor)
    x_first = sources[0] is x
    values = per_channel(sources[x_first], x.rank, axis, channels)
    if values is None:
        return None
    if isinstance(op, ops.Add):
        return Affine(shift=values)
    if isinstance(op, ops.Subtract):
        return Affine(shift=-values) if x_first else negation.then(Affine(shift=values))
    if isinstance(op, ops.Multiply):
        return Affine(scale=values)
    return Affine(scale=1 / values) if x_first else None


def order_of(node: Node, axis: int, channels: int) -> Array | None:
    """The order into which a Gather, or a Slice that reverses, puts the channels."""
    op, (x, *controls) = node.op, node.sources
    if not isinstance(op, ops.Gather | ops.Slice) or x.shape is None:
        return None
    if x.shape != node.out_port().shape or x.dims[axis] != channels:
        return None
    if any(port.constant is None for port in controls):
        return None
    *listed, last = (port.ints() or [] for port in controls)
    if isinstance(op, ops.Gather):
        order = [index % channels for index in last] if op.axis % x.rank == axis else []
    elif [along % x.rank for along in last] == [axis]:
        order = list(range(channels)[slice(*(bound for (bound,) in listed))])
    else:
        return None
    return np.array(order) if sorted(order) == list(range(channels)) else None


def mapped_axis(node: Node, axis: int, *, forwards: bool) -> int | None:
    """Where an axis is on the other side of a node that only rearranges, if it stays whole."""
    op, x, y = node.op, node.sources[0], node.out_port()
    if x.shape is None or y.shape is None:
        return None
    if isinstance(op, ops.Transpose):
        return list(op.order).index(axis) if forwards else op.order[axis]
    near, far = (x, y) if forwards else (y, x)
    if isinstance(op, ops.Reshape):
        if node.graph.resizable:
            return None
        wanted = near.dims[axis], product(near.dims[axis + 1 :])
        candidates = [(size, product(far.dims[i + 1 :])) for i, size in enumerate(far.dims)]
        return candidates.index(wanted) if wanted in candidates else None
    units, rank = node.sources[1].ints(), max(x.rank, y.rank)
    if units is None:
        return None
    kept = sorted(set(range(rank)) - {unit % rank for unit in units})
    if near.rank < rank:
        return kept[axis]
    return kept.index(axis) if axis in kept else None
