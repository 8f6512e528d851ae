"""Recognizing DepthToSpace and SpaceToDepth where they are written with Reshape and Transpose."""

from typing import Literal

import graphport_ops as ops
from graphport import Builder, Context, Dim, Graph, Node, OutPort, Shape, dims, graph_pass
from graphport_transforms.helpers import FUSIONS, RESHAPES, only_consumer, replace

_FORMS: dict[tuple[int, ...], tuple[bool, Literal["blocks_first", "depth_first"], int]] = {
    # For each order: whether it moves channels into space, its mode, and an axis of block size.
    (0, 1, 4, 2, 5, 3): (True, "depth_first", 3),
    (0, 3, 4, 1, 5, 2): (True, "blocks_first", 2),
    (0, 1, 3, 5, 2, 4): (False, "depth_first", 3),
    (0, 3, 5, 1, 2, 4): (False, "blocks_first", 3),
}
_LONGEST_CHAIN = 4
_MAX_REPLAYED = 100


@graph_pass("pixel-shuffle", group=FUSIONS, run_before=["transpose-removal"])
def pixel_shuffle(graph: Graph, context: Context) -> None:
    """Replace Reshape, Transpose and Reshape by DepthToSpace or SpaceToDepth."""
    for node in graph.nodes(ops.Transpose):
        if (order := tuple(node.op_as(ops.Transpose).order)) not in _FORMS:
            continue
        blocks = node.sources[0]
        x, y = _image_before(blocks), _image_after(node.out_port())
        if x is None or y is None or blocks.shape is None:
            continue
        shapes = _at_any_size(x, blocks, y) if graph.resizable else (x.dims, blocks.dims, y.dims)
        if shapes and (op := _shuffle(order, *shapes)):
            replace(y.node, op, x, absorbed=[node, blocks.node])


def _is_image(port: OutPort) -> bool:
    return port.shape is not None and port.rank == 4


def _image_before(port: OutPort) -> OutPort | None:
    for _ in range(_LONGEST_CHAIN):
        if not isinstance(port.node.op, RESHAPES):
            break
        if _is_image(port := port.node.sources[0]):
            return port
    return None


def _image_after(port: OutPort) -> OutPort | None:
    for _ in range(_LONGEST_CHAIN):
        node = only_consumer(port)
        if node is None or not isinstance(node.op, RESHAPES) or node.sources[0] is not port:
            break
        if _is_image(port := node.out_port()):
            return port
    return None


def _shuffle(
    order: tuple[int, ...], image: Shape, blocks: Shape, result: Shape
) -> ops.DepthToSpace | ops.SpaceToDepth | None:
    to_space, mode, block_axis = _FORMS[order]
    (n, c, h, w), size = image, blocks[block_axis]
    if not isinstance(size, int) or size < 1:
        return None
    moved = [blocks[axis] for axis in order]
    wanted: Shape
    if to_space:
        wanted = (n, c // (size * size), h, size, w, size)
        rounded = [1] * (wanted[1] * size * size != c)
        merged = (*moved[:2], moved[2] * size, moved[4] * size)
    else:
        channels = (c, size, size) if mode == "depth_first" else (size, size, c)
        wanted = (n, *channels, h // size, w // size)
        rounded = [axis for axis, whole in ((4, h), (5, w)) if wanted[axis] * size != whole]
        merged = (moved[0], moved[1] * moved[2] * moved[3], *moved[4:])
    if _must_equal(moved, wanted, rounded) and _must_equal(list(result), merged, []):
        return (ops.DepthToSpace if to_space else ops.SpaceToDepth)(block_size=size, mode=mode)
    return None


def _must_equal(found: list[Dim], wanted: Shape, rounded: list[int]) -> bool:
    """Whether a Reshape that succeeds gives these sizes.

    One size follows from the others, unless one of those is a quotient that may be rounded.
    """
    unproven = [axis for axis, size in enumerate(found) if size != wanted[axis]]
    if len(unproven) != 1:
        return not unproven
    return set(rounded) <= set(unproven) and dims.may_equal(found[unproven[0]], wanted[unproven[0]])


def _at_any_size(x: OutPort, blocks: OutPort, y: OutPort) -> tuple[Shape, Shape, Shape] | None:
    """The three shapes, inferred again from an image of which no size is known."""
    between: dict[Node, None] = {}
    pending = [y]
    while pending:
        port = pending.pop()
        if port is not x and port.constant is None and port.node not in between:
            if not port.node.in_ports or port.node.op.bodies or len(between) > _MAX_REPLAYED:
                return None
            between[port.node] = None
            pending += port.node.sources
    b = Builder(Graph())
    copies = {x: b.parameter("x", x.dtype, [None] * 4)}
    while between:
        for node in list(between):
            inputs = [copies.get(source) or source.constant for source in node.sources]
            if len(ready := [item for item in inputs if item]) == len(inputs):
                outputs = b.add_node(node.op, *ready).out_ports
                copies.update(zip(node.out_ports, outputs, strict=True))
                del between[node]
    return copies[x].dims, copies[blocks].dims, copies[y].dims
