"""Control flow."""

import graphport_ops as ops
from graphport import (
    Builder,
    Extraction,
    Graph,
    OutPort,
    ShapeError,
    SourceGraph,
    extractor,
)
from graphport_ops import build


@extractor("If")
def if_(
    b: Builder,
    condition: OutPort,
    *,
    node: Extraction,
    then_branch: SourceGraph,
    else_branch: SourceGraph,
) -> list[OutPort]:
    if (known := condition.value) is not None:
        return node.inline(then_branch if known.item() else else_branch)
    bodies: list[Graph] = []
    failures: list[ShapeError] = []
    for branch in (then_branch, else_branch):
        try:
            bodies.append(node.body(branch))
        except ShapeError as error:
            failures.append(error)
    if not bodies:
        raise failures[0]
    if failures:
        # At these shapes the source fails whenever it takes that branch, and runtimes would
        # refuse to load it at all.
        node.warn(
            "one branch cannot run at these input shapes, so the other is now always taken "
            f"({failures[0].node}: {failures[0].cause})"
        )
        return b.inline(bodies[0], node.captured)
    op = ops.If(then_body=bodies[0], else_body=bodies[1])
    return b.add_node(op, build.as_scalar(b, condition), *node.captured).out_ports
