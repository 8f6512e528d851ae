"""Transposes beside axes of size 1, which can go anywhere without moving data."""

import graphport_ops as ops
from graphport import Builder, Graph, Node, OutPort
from graphport_transforms.transposes.cache import TransposeCache, is_transposed, resolve
from graphport_transforms.transposes.permutations import Order, inverse, is_identity, without


def unit_axes(port: OutPort) -> set[int]:
    """The axes whose size is 1, and stays 1 if the runtime resizes the model."""
    if not port.node.graph.resizable:
        return {axis for axis, size in enumerate(port.shape or ()) if size == 1}
    op, sources = port.node.op, port.node.sources
    if port.shape is None:
        return set()
    if isinstance(op, ops.Unsqueeze) or (isinstance(op, ops.Reduce) and op.keep_dims):
        return {axis % port.rank for axis in sources[1].ints() or ()}
    if isinstance(op, ops.Reshape):
        return {axis for axis, size in enumerate(_fixed_entries(sources[1])) if size == 1}
    return set()


def _fixed_entries(vector: OutPort) -> list[int | None]:
    """The entries of a shape that is constant, or concatenated from parts of which some are."""
    while isinstance(vector.node.op, ops.Convert) and vector.node.sources[0].dtype.bits >= 32:
        vector = vector.node.sources[0]
    entries: list[int | None] = []
    for part in vector.node.sources if isinstance(vector.node.op, ops.Concat) else [vector]:
        if part.type.size is None:
            break
        entries += part.ints() or [None] * part.type.size
    return entries


def lower_ranks(graph: Graph, cache: TransposeCache) -> None:
    """Take Transposes to the lower rank of a Squeeze or an Unsqueeze, where they can meet."""
    for node in graph.nodes(ops.Squeeze, ops.Unsqueeze):
        x, axes = node.sources[0], node.sources[1].ints()
        if not axes or x.shape is None:
            continue
        if isinstance(node.op, ops.Squeeze):
            if is_transposed(x) and x.consumer_count == 1:
                _squeeze_first(node, axes, cache)
        elif node.out_port().consumer_count == 1:
            for order, transposed in cache.of(node.out_port()).items():
                _unsqueeze_last(transposed.node, x, {axis % len(order) for axis in axes}, cache)


def _squeeze_first(node: Node, axes: list[int], cache: TransposeCache) -> None:
    tensor, order = resolve(node.sources[0])
    b, gone = node.builder(), sorted(order[axis] for axis in axes)
    squeezed = b.add(ops.Squeeze(), tensor, gone, name=node.name)
    cache.replace(node, [cache.transposed(b, squeezed, without(order, gone))])


def _unsqueeze_last(transpose: Node, x: OutPort, new: set[int], cache: TransposeCache) -> None:
    b, (_, order) = transpose.builder(), resolve(transpose.out_port())
    ordered = cache.transposed(b, x, without(order, new))
    positions = sorted(inverse(order)[axis] for axis in new)
    cache.replace(transpose, b.finish(ops.build.unsqueeze(b, ordered, positions)))


def replace_by_reshapes(graph: Graph) -> None:
    """Replace each Transpose that leaves the elements in their order."""
    for node in graph.nodes(ops.Transpose):
        x, order = resolve(node.out_port())
        units = unit_axes(x)
        if is_transposed(node.out_port()) and is_identity(without(order, units)):
            b = node.builder()
            b.replace(node, _reshaped(b, x, order, units))


def _reshaped(b: Builder, x: OutPort, order: Order, units: set[int]) -> OutPort:
    sizes = [x.dims[axis] for axis in order]
    # A 0 copies a size, which serves for a dynamic axis that stays in its place.
    target = [size if isinstance(size, int) else 0 for size in sizes]
    copied = [position for position, size in enumerate(target) if size == 0]
    if b.graph.resizable or any(order[position] != position for position in copied):
        positions = sorted(inverse(order)[axis] for axis in units)
        return ops.build.unsqueeze(b, ops.build.squeeze(b, x, sorted(units)), positions)
    if isinstance(x.node.op, ops.Reshape):
        earlier = x.node.sources[0]
        if all(x.dims[i : i + 1] == (earlier.shape or ())[i : i + 1] for i in copied):
            x = earlier
    return b.add(ops.Reshape(special_zero=True), x, target)
