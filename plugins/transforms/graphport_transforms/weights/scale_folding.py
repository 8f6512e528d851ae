"""Folding the scales and shifts before or after a layer into its weights and bias."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

import graphport_ops as ops
from graphport import Array, Node, OutPort
from graphport_transforms.helpers import builder_for
from graphport_transforms.weights.channels import (
    ARITHMETIC,
    LAYOUT_OPS,
    Affine,
    affine_of,
    data_input,
    mapped_axis,
    order_of,
)
from graphport_transforms.weights.layers import Layer

_LONGEST_CHAIN = 16
_LARGEST_INPUT_SHIFT = 256
"""A folded shift cancels only after the sums are rounded, which costs digits if it is large."""


@dataclass(frozen=True)
class Chain:
    """Consecutive nodes beside a layer, from the layer outwards, and what they do together."""

    end: OutPort
    """The tensor furthest from the layer."""
    axis: int
    """Its channel axis."""
    affine: Affine
    order: Array | None = None
    """The channel order that is taken before `affine` applies."""
    folded: tuple[Node, ...] = ()
    layout_nodes: tuple[Node, ...] = ()
    """The nodes that only rearrange, and stay."""


def fold_output(layer: Layer) -> None:
    chain = _chain_after(layer)
    # A MatMul keeps one Add, so a lone Add after it is folded already.
    if len(chain.folded) <= (not layer.holds_bias and not chain.affine.scales):
        return
    b = builder_for(layer.node, chain.folded)
    changed = layer.scaling_outputs(chain.affine.scale, chain.affine.shift)
    y = _with_layout_nodes(changed.build(b, layer.node.sources[0]), chain.layout_nodes)
    chain.end.node.replace_with(y)


def _chain_after(layer: Layer) -> Chain:
    best = chain = Chain(layer.node.out_port(), layer.output_axis, Affine())
    for _ in range(_LONGEST_CHAIN):
        if chain.end.consumer_count != 1:
            break
        consumer = chain.end.consumers[0]
        node = consumer.node
        if isinstance(node.op, LAYOUT_OPS) and consumer.index == 0:
            if (axis := mapped_axis(node, chain.axis, forwards=True)) is None:
                break
            nodes = (*chain.layout_nodes, node)
            chain = replace(chain, end=node.out_port(), axis=axis, layout_nodes=nodes)
            continue
        own = affine_of(node, chain.end, chain.axis, layer.outputs)
        if own is None or (own.scales and layer.shared):
            break
        if not (affine := chain.affine.then(own)).is_moderate:
            break
        best = chain = replace(
            chain, end=node.out_port(), affine=affine, folded=(*chain.folded, node)
        )
    return best


def fold_input(layer: Layer) -> None:
    chain = _chain_before(layer)
    scale, shift = chain.affine.scale, chain.affine.shift
    if not chain.folded or (layer.is_unpadded and np.abs(shift).max() > _LARGEST_INPUT_SHIFT):
        return
    # Padding is not shifted, so before a layer that pads, the shift keeps a node of its own.
    kept = None
    if shift.any() and not layer.is_unpadded:
        with np.errstate(all="ignore"):
            kept = Affine(shift=shift / scale)
        if not kept.is_moderate or (len(chain.folded) == 1 and not chain.affine.scales):
            return
    elif shift.any():
        layer = layer.shifting_inputs(shift)
    layer = layer.scaling_inputs(scale)
    if chain.order is not None:
        layer = layer.reordering_inputs(chain.order)
        kept = kept and kept.reordered(np.argsort(chain.order))
    b, x = builder_for(layer.node, chain.folded), chain.end
    if kept:
        shape = (-1, *[1] * (x.rank - 1 - chain.axis)) if kept.shift.ndim else ()
        x = b.add(ops.Add(), x, kept.shift.astype(np.float32).reshape(shape))
    layer.node.replace_with(layer.build(b, _with_layout_nodes(x, reversed(chain.layout_nodes))))


def _chain_before(layer: Layer) -> Chain:
    best = chain = Chain(layer.node.sources[0], layer.input_axis, Affine())
    for _ in range(_LONGEST_CHAIN):
        node = chain.end.node
        if chain.end.consumer_count != 1 or not node.in_ports:
            break
        x = data_input(node) if isinstance(node.op, ARITHMETIC) else node.sources[0]
        if isinstance(x.node.op, ops.Dequantize):
            break
        if isinstance(node.op, LAYOUT_OPS):
            if (axis := mapped_axis(node, chain.axis, forwards=False)) is None:
                break
            chain = replace(chain, end=x, axis=axis, layout_nodes=(*chain.layout_nodes, node))
            continue
        if own := affine_of(node, x, chain.axis, layer.inputs):
            affine = (own if chain.order is None else own.reordered(chain.order)).then(chain.affine)
            if (own.scales and layer.shared) or not affine.is_moderate:
                break
            chain = replace(chain, affine=affine)
        elif (order := order_of(node, chain.axis, layer.inputs)) is not None:
            if layer.shared or layer.groups > 1:
                break
            chain = replace(chain, order=order if chain.order is None else order[chain.order])
        else:
            break
        best = chain = replace(chain, end=x, folded=(*chain.folded, node))
    return best


def _with_layout_nodes(x: OutPort, layout_nodes: Iterable[Node]) -> OutPort:
    """New nodes, since the old ones bear the names of tensors whose values have changed."""
    for node in layout_nodes:
        x = node.builder().add(node.op, x, *node.sources[1:], name=node.name)
    return x
