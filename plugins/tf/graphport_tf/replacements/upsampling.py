"""The Object Detection API's upsampling, which repeats pixels by broadcasting them."""

from collections.abc import Sequence
from typing import NoReturn

import graphport_ops as ops
from graphport import (
    Builder,
    Decline,
    Dim,
    DType,
    Graph,
    Match,
    Node,
    OutPort,
    Symbol,
    dims,
    patterns,
    replacement,
)
from graphport_tf.replacements.subgraphs import copy_subgraph

# For each layout's spatial axes, where the axes of size 1 go: [N,H,1,W,1,C] or [N,C,H,1,W,1].
_NEW_AXES = {(1, 2): (2, 4), (2, 3): (3, 5)}

_SPREAD = patterns.op(
    ops.Reshape,
    patterns.value("x", where=lambda port: len(port.shape or ()) == 4),
    patterns.value(),
    name="spread",
    where=lambda port: len(port.shape or ()) == 6,
)
_REPEATED = patterns.either(
    patterns.op(ops.Multiply, _SPREAD, patterns.value("ones")),
    patterns.op(ops.Tile, _SPREAD, patterns.value("repeats")),
    name="repeated",
)


@replacement(
    "nearest-neighbor-upsampling",
    patterns.op(
        ops.Reshape, _REPEATED, patterns.value(), where=lambda port: len(port.shape or ()) == 4
    ),
    phase="front",
)
def nearest_neighbor_upsampling(b: Builder, match: Match) -> OutPort:
    """Replace a Reshape, a multiplication by ones and a Reshape with a nearest Interpolate."""
    x, spread = match["x"], match["spread"]
    if x.dtype not in (DType.f32, DType.f16):
        raise Decline(f"the runtimes do not interpolate {x.dtype} exactly")
    repeats = _repeats(match)
    undecided = False
    for axes, new in _NEW_AXES.items():
        if any(count != 1 for axis, count in enumerate(repeats) if axis not in new):
            continue
        scales = [repeats[axis] for axis in new]
        found = (*spread.dims, *match.root.out_port().dims)
        needed = (*_spread(x.dims, new), *_scaled(x.dims, axes, scales))
        if found == needed and (not b.graph.resizable or _holds_at_any_size(match, axes, scales)):
            # With whole scales, half-pixel coordinates keep far from any tie in rounding.
            op = ops.Interpolate(axes=axes, by="scales", mode="nearest", coordinates="half_pixel")
            return b.add(op, x, b.constant(scales, DType.f32))
        undecided |= all(map(dims.may_equal, found, needed))
    if undecided:
        _give_up(match, "the shapes that it reshapes to cannot be related to its input's")
    raise Decline("its shapes are not those of an upsampling")


def _repeats(match: Match) -> list[int]:
    """How often each of the six axes is repeated."""
    if "repeats" in match:
        counts = match["repeats"].ints()
    else:
        ones, counts = match["ones"], list[int]()
        if isinstance(ones.node.op, ops.Broadcast):
            ones, shape = ones.node.sources
            counts = shape.ints()
        tensor = ones.constant
        if tensor is None or (counts != [] and tensor.size != 1):
            raise Decline("the factor is not a constant")
        # No image's worth of values is read: those of an upsampling vary along two axes at most.
        if sum(size != 1 for size in tensor.shape) > 2 or not (tensor.array() == 1).all():
            raise Decline("the constant is not all ones")
        if counts == []:
            counts = list(tensor.shape)
    if counts is None:
        _give_up(match, "its scales are only known at run time")
    if len(counts) > 6 or min(counts, default=1) < 1:
        raise Decline("its shapes are not those of an upsampling")
    return [1] * (6 - len(counts)) + counts


def _give_up(match: Match, reason: str) -> NoReturn:
    spread = match["spread"].dims
    if any(all(spread[axis] == 1 for axis in new) for new in _NEW_AXES.values()):
        match.context.warn(
            f"{match.root.label} looks like nearest-neighbor upsampling, but {reason}; "
            "it is converted as it stands, without an Interpolate"
        )
    raise Decline(reason)


def _spread(sizes: Sequence[Dim], new: Sequence[int]) -> list[Dim]:
    rest = iter(sizes)
    return [1 if axis in new else next(rest) for axis in range(6)]


def _scaled(sizes: Sequence[Dim], axes: Sequence[int], scales: Sequence[int]) -> list[Dim]:
    factors = dict(zip(axes, scales, strict=True))
    return [size * factors.get(axis, 1) for axis, size in enumerate(sizes)]


def _holds_at_any_size(match: Match, axes: tuple[int, int], scales: Sequence[int]) -> bool:
    """Whether sizes that are read at run time are the right ones, and not just equal today.

    A size that is a constant passes: the source cannot run at any other.
    """
    sizes, new = [Symbol() for _ in range(4)], _NEW_AXES[axes]
    spread = _spread(sizes, new)
    shapes: dict[OutPort, Sequence[Dim]] = {
        match["x"]: sizes,
        match["spread"]: spread,
        match["repeated"]: _scaled(spread, new, scales),
    }
    b = Builder(Graph())

    def stand_in(port: OutPort) -> OutPort | None:
        return b.parameter("", port.dtype, shapes[port]) if port in shapes else None

    def fits(reshape: Node, needed: Sequence[Dim]) -> bool:
        target = copy_subgraph(b, reshape.sources[1], stand_in)
        if target is None or (elements := target.elements) is None:
            return False
        pairs = zip(elements.tolist(), needed, strict=True)
        return all(isinstance(size, int) or size == wanted for size, wanted in pairs)

    return fits(match["spread"].node, spread) and fits(match.root, _scaled(sizes, axes, scales))
