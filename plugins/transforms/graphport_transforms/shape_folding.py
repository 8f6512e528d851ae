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
    special_zero = match.root.op_as(ops.Reshape).special_zero
    target, inferred = [], 0
    for axis, size in enumerate(elements.tolist()):
        if isinstance(size, int):
            if size == 0 and not special_zero:
                raise Decline("a size of 0 would come to mean a copy")
            target.append(size)
        elif axis < x.rank and size == x.dims[axis]:
            target.append(0)
        else:
            target.append(-1)
            inferred += 1
    if target.count(-1) > 1:
        raise Decline("more than one size is neither known nor copied")
    copied = [x.dims[axis] for axis, size in enumerate(target) if size == 0]
    if inferred and any(dims.may_equal(size, 0) for size in copied):
        raise Decline("-1 cannot be inferred beside a size that may be 0")
    return b.add(ops.Reshape(special_zero=True), x, target)
