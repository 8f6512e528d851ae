"""Replacing shape computations by constants, even where some sizes are dynamic."""

import graphport_ops as ops
from graphport import (
    CLEANUP,
    Builder,
    Context,
    Decline,
    Graph,
    Match,
    OutPort,
    Shape,
    dims,
    patterns,
    replacement,
)


def fixed_shapes(graph: Graph, context: Context) -> bool:
    """The condition of passes that rely on sizes, which a resizable graph may change."""
    return not graph.resizable


@replacement(
    "shape-folding",
    patterns.op(
        ops.Reshape,
        patterns.value("x"),
        patterns.value("shape", where=lambda p: p.constant is None),
    ),
    phase="front",
    group=CLEANUP,
    run_after=["constant-folding"],
    graph_condition=fixed_shapes,
)
def shape_folding(b: Builder, match: Match) -> OutPort:
    """Give a Reshape a constant shape, with 0 for the sizes it copies and -1 for one other."""
    x, elements = match["x"], match["shape"].elements
    if elements is None or x.shape is None:
        raise Decline("a rank is unknown")
    sizes = elements.tolist()
    if 0 in sizes and not match.root.op_as(ops.Reshape).special_zero:
        raise Decline("a size of 0 would come to mean a copy")
    target = _target(x.dims, sizes)
    if target is None:
        raise Decline("the sizes that are neither known nor copied cannot be inferred")
    return b.add(ops.Reshape(special_zero=True), x, target)


def constant_target(before: Shape, after: Shape) -> list[int] | None:
    """A constant with which a Reshape that copies at 0 turns one shape into the other."""
    return None if 0 in after else _target(before, after)


def _target(before: Shape, sizes: Shape) -> list[int] | None:
    target = [
        size if isinstance(size, int) else 0 if before[axis : axis + 1] == (size,) else -1
        for axis, size in enumerate(sizes)
    ]
    # Nothing can be inferred beside a size of 0.
    may_be_empty = any(dims.may_equal(before[i], 0) for i, size in enumerate(target) if size == 0)
    if target.count(-1) > 1 or (target.count(-1) > sizes.count(-1) and may_be_empty):
        return None
    return target
