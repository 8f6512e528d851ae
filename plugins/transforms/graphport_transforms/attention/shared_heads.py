"""Handing attention its keys and values before their heads are repeated."""

import graphport_ops as ops
from graphport import Builder, Decline, Match, OutPort, Shape, replacement
from graphport.patterns import op
from graphport_transforms.helpers import FUSIONS


@replacement("share-heads", op(ops.Attention), group=FUSIONS, run_after=["fuse-attention"])
def share_heads(b: Builder, match: Match) -> OutPort:
    """Drop the repetition of key and value heads before an Attention."""
    queries, *repeated = match.root.sources[:3]
    keys, values = (_unrepeated(b, x, queries.dims[1]) for x in repeated)
    if keys.dims[1] != values.dims[1]:
        raise Decline("keys and values are repeated differently")
    return b.add(match.root.op, queries, keys, values, *match.root.sources[3:])


def _unrepeated(b: Builder, x: OutPort, heads: object) -> OutPort:
    """Repeating is an Unsqueeze after the heads, a Broadcast or Tile along that, and a Reshape."""
    order = x.node.op if isinstance(x.node.op, ops.Transpose) else None
    merged, axis = (x.node.sources[0], order.order[1]) if order else (x, 1)
    if not isinstance(merged.node.op, ops.Reshape):
        raise Decline("the heads are not repeated")
    copies = merged.node.sources[0]
    if not isinstance(copies.node.op, ops.Broadcast | ops.Tile):
        raise Decline("the heads are not repeated")
    single, target = copies.node.sources
    if not isinstance(single.node.op, ops.Unsqueeze | ops.Reshape) or single.shape is None:
        raise Decline("the heads are not repeated")
    source = single.node.sources[0]
    sizes = source.shape or ()
    if len(sizes) != 4 or single.dims != (*sizes[: axis + 1], 1, *sizes[axis + 1 :]):
        raise Decline("the copies are not next to their head")
    if target.elements is None or target.type.size != 5:
        raise Decline("the sizes of the copies are unknown")
    shared, group = copies.dims[axis : axis + 2]
    if not isinstance(shared, int) or shared != sizes[axis] or shared * group != heads:
        raise Decline("the copies do not give each query head one")
    asked = target.elements.tolist() if isinstance(copies.node.op, ops.Broadcast) else copies.dims
    others = (_without(shape, axis, 2) for shape in (single.dims, copies.dims, tuple(asked)))
    for size, own, copied, wanted in zip(_without(merged.dims, axis, 1), *others, strict=True):
        # An open size that is broadcast to another has to equal it, or the scores would not fit.
        stretched = own != copied and (isinstance(own, int) or isinstance(copies.node.op, ops.Tile))
        if stretched or size not in (copied, wanted):
            raise Decline("other axes than the heads may change")
    return b.add(order, source) if order else source


def _without(shape: Shape, axis: int, count: int) -> Shape:
    return (*shape[:axis], *shape[axis + count :])
