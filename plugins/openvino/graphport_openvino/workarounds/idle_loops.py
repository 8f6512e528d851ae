"""Loops that may not run at all."""

import graphport_ops as ops
from graphport import Builder, Context, DType, Graph, Node, OutPort, graph_pass
from graphport_openvino.lowerings.declaring import writes_ir
from graphport_openvino.native import Layer, add_native
from graphport_openvino.workarounds.declaring import defect
from graphport_ops import build
from graphport_ops.loops import loop
from graphport_ops.terms import Term
from graphport_ops.workarounds import works_around


def _last(x: Term, trips: Term) -> Term:
    return Term(
        x.b,
        loop(x.b, trips.port, [x.port], [(-x).port], lambda b, i, _, y: [b.add(ops.Abs(), y)])[0],
    )


def _rows(x: Term, trips: Term) -> Term:
    return Term(x.b, loop(x.b, trips.port, [], [x.port], lambda b, i, y: [b.add(ops.Abs(), y)])[0])


@works_around(defect("loses a carried value if a loop does not run", _last, [-1.0, 2.0], 0))
@graph_pass("ir-idle-loops", phase="back", graph_condition=writes_ir)
def idle_loops(graph: Graph, context: Context) -> None:
    """Have a loop's body read each carried value, if the loop may not run at all.

    OpenVINO drops an initial value that the body never reads, though it is then the result.
    """
    for node in graph.nodes(ops.Loop):
        if _always_runs(node):
            continue
        loop = node.op_as(ops.Loop)
        iteration, *values = (parameter.out_port() for parameter in loop.body.inputs)
        for index, value in enumerate(values[: loop.carried]):
            unread = all(reader.node.op.reads_shape for reader in value.consumers)
            if unread and node.out_port(index).consumer_count:
                result = loop.body.outputs[1 + index]
                b, following = result.builder(), result.in_port()
                never = b.add(ops.Less(), iteration, 0)
                following.connect(b.add(ops.Select(), never, _first(b, value), following.source))
                loop.body.infer()


@works_around(
    defect(
        "loses the sizes of what a loop collects if it does not run",
        lambda x, trips: _rows(x, trips).apply(ops.Concat(axis=0), x.unsqueeze([0])),
        *([-1.0, 2.0], 0),
        dynamic=True,
    )
)
@graph_pass("ir-empty-collections", phase="back", graph_condition=writes_ir)
def empty_collections(graph: Graph, context: Context) -> None:
    """Restore the dynamic sizes of what a loop collects, if the loop may not run at all.

    OpenVINO then makes them 0, and a Concat of such a tensor writes past its memory.
    """
    for node in graph.nodes(ops.Loop):
        if _always_runs(node):
            continue
        known = {size: (x, axis) for x in node.sources for axis, size in enumerate(x.shape or ())}
        for rows in node.out_ports[node.op_as(ops.Loop).carried :]:
            item = (rows.shape or ())[1:]
            dynamic = [size for size in item if not isinstance(size, int)]
            if dynamic and all(size in known for size in dynamic):
                b, readers = node.builder(), rows.consumers
                stated = (n if isinstance(n, int) else build.size(b, *known[n]) for n in item)
                # Without this detour, the runtime would see that the Reshape changes nothing.
                spare = b.constant([0], rows.dtype)
                longer = b.add(ops.Concat(axis=0), build.as_vector(b, rows), spare)
                restored = build.reshape(b, build.slice_axis(b, longer, 0, 0, -1), -1, *stated)
                for reader in readers:
                    reader.connect(restored)


@works_around(
    defect(
        "repeats the previous run's rows if a loop does not run",
        _rows,
        *([-1.0, 2.0], 2),
        then=([-1.0, 2.0], 0),
    )
)
@graph_pass(
    "ir-stale-collections",
    phase="back",
    graph_condition=writes_ir,
    run_after=["ir-empty-collections"],
    run_before=["decompose"],
)
def stale_collections(graph: Graph, context: Context) -> None:
    """Cut what a loop collects to nothing when the loop does not run.

    OpenVINO would give the rows that it collected in the model's previous run.
    """
    for node in graph.nodes(ops.Loop):
        if _always_runs(node):
            continue
        b, (trips, going) = node.builder(), node.sources[:2]
        for rows in node.out_ports[node.op_as(ops.Loop).carried :]:
            if rows.consumer_count and rows.shape and not isinstance(rows.shape[0], int):
                ran = b.add(ops.LogicalAnd(), going, b.add(ops.NotEqual(), trips, 0))
                choice = build.as_vector(b, build.cast(b, ran, DType.i32))
                stop = b.add(ops.Gather(), b.constant([0, 2**31 - 1], DType.i64), choice)
                kept = add_native(b, Layer("Slice", 8), rows.type, rows, [0], stop, [1], [0])
                rows.redirect(kept)


def _always_runs(loop: Node) -> bool:
    trips, going = (source.value for source in loop.sources[:2])
    return trips is not None and going is not None and bool(trips.all() and going.all())


def _first(b: Builder, x: OutPort) -> OutPort:
    """A scalar that depends on the values of `x`, even if that is empty."""
    head = build.slice_axis(b, build.as_vector(b, x), 0, 0, 1)
    return b.add(ops.Gather(), b.add(ops.Concat(axis=0), head, b.constant([0], x.dtype)), 0)
