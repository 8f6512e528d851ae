"""Axes that are only known when the model runs, and those that the runtime's rewrites misplace."""

import graphport_ops as ops
from graphport import Builder, Context, DType, Graph, Match, Node, OutPort, patterns
from graphport_openvino.analysis.dataflow import insert_barrier
from graphport_openvino.lowerings import lowering
from graphport_openvino.workarounds import OLDEST, defect, late_pass, sample
from graphport_ops import build
from graphport_ops.terms import Term


def _has_open_axes(port: OutPort) -> bool:
    op, (x, axes) = port.node.op, port.node.sources
    if axes.value is not None or x.shape is None or port.shape is None:
        return False
    return not isinstance(op, ops.Reduce) or not op.keep_dims or x.dtype is DType.boolean


def _other_axes(b: Builder, axes: OutPort, rank: int, count: int) -> OutPort:
    """The `count` axes of a rank that are not among `axes`, in order."""
    named = Term(b, build.as_vector(b, axes)).to(DType.i64) % rank
    keys = b.add(ops.ScatterElements(), list(range(rank)), named.port, (named + rank).port)
    return b.add(ops.TopK(axis=0, largest=False), keys, count) if count else b.constant([])


@defect(
    "cannot load a reduction, Squeeze or Unsqueeze whose axes vary",
    lambda x, axes: x.apply(ops.ReduceSum(), axes),
    *(sample(2, 3, 4), [1, -1]),
)
@lowering(
    "ir-open-axes", patterns.op((ops.Reduce, ops.Squeeze, ops.Unsqueeze), where=_has_open_axes)
)
def open_axes(b: Builder, match: Match) -> OutPort:
    """Add and remove axes that are not constant with a Reshape, whose rank is fixed."""
    op, (x, axes), y = match.root.op, match.root.sources, match.root.out_port()
    if isinstance(op, ops.Unsqueeze):
        old = _other_axes(b, axes, y.rank, x.rank)
        return build.reshape(
            b, x, b.add(ops.ScatterElements(), [1] * y.rank, old, build.shape(b, x))
        )
    if isinstance(op, ops.Reduce):
        if x.dtype is DType.boolean:  # The logical reductions take only constant axes.
            return (Term(b, x).to(DType.f32).apply(op, axes) > 0).port
        x = b.add(op.replace(keep_dims=True), x, axes)
    return build.reshape(b, x, Term(b, x).shape().take(_other_axes(b, axes, x.rank, y.rank)).port)


@defect(
    "cannot load an Unsqueeze that counts from the end, before a reduction that drops axes",
    lambda x: x.unsqueeze([-4]).apply(ops.ReduceMean(), [2, 3]),
    sample(2, 3, 4),
    dynamic=True,
)
@defect(
    "misplaces a new axis as it swaps an Unsqueeze with a reduction that keeps its axes",
    lambda x: x.unsqueeze([2]).sum(0, keep_dims=True),
    sample(2, 3, 4),
)
@late_pass("ir-new-axes")
def new_axes(graph: Graph, context: Context) -> None:
    """Keep a reduction behind the layer that adds axes of size 1 to its input."""
    for node in graph.nodes(ops.Reduce):
        if _adds_axes(node.sources[0].node):
            insert_barrier(node.in_port())


def _adds_axes(node: Node) -> bool:
    if not isinstance(node.op, ops.Reshape):
        return isinstance(node.op, ops.Unsqueeze)
    before, after = (port.shape or () for port in (node.sources[0], node.out_port()))
    return len(after) > len(before) and [n for n in before if n != 1] == [
        n for n in after if n != 1
    ]


@defect(
    "cannot load two Slices in a row that count one axis from different ends",
    lambda x: x.apply(ops.Slice(), [0], [9], [2], [-1]).apply(ops.Slice(), [2], [0], [-1], [0]),
    sample(7),
    dynamic=True,
    seen_in=[OLDEST],
)
@late_pass("ir-slice-axes")
def slice_axes(graph: Graph, context: Context) -> None:
    """Count the axes of Slices in a row from the start, as the runtime merges them."""
    for second in graph.nodes(ops.Slice):
        x = second.sources[0]
        for node in (x.node, second) if isinstance(x.node.op, ops.Slice) and x.shape else ():
            if (axes := node.sources[-1].value) is not None and (axes < 0).any():
                node.in_ports[-1].connect(node.builder().constant(axes % x.rank))


def _every_other_backwards(x: Term) -> Term:
    y = x.apply(ops.Slice(), [-2], [-build.END], [-2], [0])
    return y.apply(ops.Slice(), [-100], [100], [3], [0])


@defect(
    "bounds a backward Slice of an open size by a number so large that it overflows later",
    _every_other_backwards,
    sample(9),
    dynamic=True,
)
@late_pass("ir-backward-slices")
def backward_slices(graph: Graph, context: Context) -> None:
    """Work out from the shape where a backward Slice stops that runs to the beginning."""
    for node in graph.nodes(ops.Slice):
        x, *controls = node.sources
        starts, stops, steps, axes = (port.ints() for port in controls)
        if x.shape is None or not (starts and stops and steps and axes):
            continue
        unbounded = [
            step < 0
            and (start, step) != (-1, -1)
            and stop <= -ops.TO_THE_END
            and not isinstance(x.dims[axis], int)
            for start, stop, step, axis in zip(starts, stops, steps, axes, strict=True)
        ]
        if any(unbounded):
            b = node.builder()
            before_first = -1 - Term(b, x).shape([axis % x.rank for axis in axes])
            node.in_port(2).connect(Term(b, b.constant(unbounded)).select(before_first, stops).port)
