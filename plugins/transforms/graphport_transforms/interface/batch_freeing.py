"""Freeing a batch that an export fixed inside constants.

The batch becomes a symbol, and the nodes that it reaches are rebuilt in order, so that inference
shows on which axis it arrives at each.
"""

from collections.abc import Mapping, Sequence

import graphport_ops as ops
from graphport import (
    Builder,
    Dim,
    Error,
    Graph,
    Node,
    OutPort,
    Parameter,
    Result,
    Shape,
    ShapeError,
    Symbol,
    TensorType,
    dims,
)
from graphport.dims import product
from graphport_ops import Recurrent, build


def cannot_change(reason: str) -> Error:
    return Error(
        f"--batch cannot change the batch here: {reason}",
        "Check the batch axis with --layout, cut this part off with --output, "
        "or export the model with that batch.",
    )


def resized(port: OutPort, axis: int, size: Dim) -> TensorType:
    return TensorType(port.dtype, (*port.dims[:axis], size, *port.dims[axis + 1 :]))


def free_batch(graph: Graph, axes: Mapping[str, int], old: int) -> None:
    """Give the inputs' `axes` an open size in place of `old`, and have the rest follow."""
    _Freeing(graph, axes, old).run()


def _divides(part: Dim, whole: Dim) -> bool:
    return part != 0 and whole // part * part == whole


class _Freeing:
    def __init__(self, graph: Graph, axes: Mapping[str, int], old: int) -> None:
        self._graph, self._old, self._batch = graph, old, Symbol(lower=1)
        self._before: dict[OutPort, Shape | None] = {}
        """The old shape of each rebuilt port."""
        self._outer: dict[Dim, Dim] = {}
        """For a size that is the batch merged with others, the part that lies outside it."""
        self._nodes = list(graph.nodes())
        inputs = list(graph.inputs)
        for node in [node for node in inputs if node.name in axes]:
            port, axis = node.out_port(), axes[node.name]
            type = resized(port, axis, self._batch)
            twin = node.builder().add(Parameter(type=type), name=node.name)
            self._before[twin] = port.shape
            port.redirect(twin)
            graph.remove(node)
            inputs[inputs.index(node)] = twin.node
        graph.inputs[:] = inputs
        self._size = build.size(Builder(graph, "batch"), twin, axis)

    def run(self) -> None:
        for node in self._nodes:
            if node in self._graph and not isinstance(node.op, Result):
                if any(source in self._before for source in node.sources):
                    try:
                        self._rebuild(node)
                    except ShapeError as error:
                        raise cannot_change(error.cause).at(node=node.label) from None
                    except Error as error:
                        raise error.at(node=node.label) from None
        self._graph.prune()

    def _rebuild(self, node: Node) -> None:
        b = node.builder()
        twin = b.add_node(node.op, *self._freed_sources(b, node), name=node.name)
        self._require_kept(twin)
        for body in twin.op.bodies.values():
            for inner in body.walk(ops.Reshape):
                self._require_kept(inner)
                if self._axis(inner.sources[0]) == 0 and (inner.sources[1].ints() or [0])[0] > 0:
                    raise cannot_change(f"its {inner.label} has a constant shape")
        for old, new in zip(node.out_ports, twin.out_ports, strict=True):
            self._before[new] = old.shape
            old.redirect(new)
        self._graph.remove(node)

    def _axis(self, port: OutPort) -> int | None:
        sizes = enumerate(port.shape or ())
        return next(
            (a for a, n in sizes if isinstance(n, Symbol) and _divides(self._batch, n)), None
        )

    def _require_kept(self, node: Node) -> None:
        """A node that loses the batch mixes the samples, or drops all but some."""
        if node.op.reads_shape or all(self._axis(source) is None for source in node.sources):
            return
        given = {size for source in node.sources for size in source.shape or ()}
        for port in node.out_ports:
            if port.shape is None or self._axis(port) is not None:
                return
            # Inference gave up on a size, which may be the batch.
            if any(size not in given and dims.may_equal(size, 2**40) for size in port.shape):
                return
        raise cannot_change(f"{node.op.type_name} gives {node.out_port().type} for any batch")

    def _freed_sources(self, b: Builder, node: Node) -> list[OutPort]:
        op, sources = node.op, node.sources
        axis = next((a for a in map(self._axis, sources) if a is not None), None)
        if axis is None:
            return sources
        x = sources[0]
        if isinstance(op, ops.Reshape) and self._axis(x) is not None:
            return [x, self._reshape_target(b, node, axis)]
        if isinstance(op, ops.Interpolate) and op.by == "sizes":
            listed = [each % x.rank for each in op.axes]
            if axis in listed and self._is_whole(node, axis):
                size = build.size(b, x, axis)
                return [x, _with_entry(b, sources[1], listed.index(axis), size)]
        if isinstance(op, ops.Slice) and self._axis(x) is not None:
            listed, steps = [each % x.rank for each in sources[4].ints() or ()], sources[3].ints()
            if (
                axis in listed
                and steps
                and steps[listed.index(axis)] == 1
                and self._is_whole(node, axis)
            ):
                stops = _with_entry(b, sources[2], listed.index(axis), b.constant(build.END))
                starts = _with_entry(b, sources[1], listed.index(axis), b.constant(0))
                return [x, starts, stops, *sources[3:]]
        if isinstance(op, ops.Concat) and op.axis % x.rank != axis:
            return [self._for_each_sample(b, part, axis) for part in sources]
        if isinstance(op, Recurrent):
            return [*sources[:4], *(self._for_each_sample(b, state, 1) for state in sources[4:])]
        if isinstance(op, ops.Loop):
            for index, state in enumerate(sources[2 : 2 + op.carried], 2):
                if state.dtype.is_float and len(state.shape or ()) == 2:
                    sources[index] = self._for_each_sample(b, state, 0)
        return sources

    def _is_whole(self, node: Node, axis: int) -> bool:
        """Whether, with the old batch, the node kept the size of this axis."""
        before, after = self._before.get(node.sources[0]), node.out_port().shape
        return before is not None and after is not None and before[axis] == after[axis]

    def _for_each_sample(self, b: Builder, x: OutPort, axis: int) -> OutPort:
        """Repeat what was made for a batch of one, such as a class token or an initial state."""
        if self._old != 1 or x.shape is None or x.dims[axis] != 1:
            return x
        sizes = [self._size if other == axis else 1 for other in range(x.rank)]
        return b.add(ops.Broadcast(), x, build.vector(b, *sizes))

    def _reshape_target(self, b: Builder, node: Node, axis: int) -> OutPort:
        (x, target), after = node.sources, node.out_port().shape
        before, entries = self._before.get(x), target.elements
        if before is None or after is None or entries is None:
            return target
        outer = product(before[:axis]) * self._outer.get(x.dims[axis], 1)
        places = _places(after, outer, self._old)
        copied = node.op_as(ops.Reshape).special_zero and axis < len(after) and entries[axis] == 0
        derived = [
            a for a, n in enumerate(entries) if isinstance(n, Symbol) and _divides(self._batch, n)
        ]
        stated = [axis] if copied else derived
        exact = [a for a in places if after[a] == self._old]
        inferred = [a for a in places if entries[a] == -1]
        place = next(iter(stated or exact or inferred or places), None)
        if place is None:
            return target
        others = after[place] // self._old
        if place in places:
            self._outer[others * self._batch] = outer // product(after[:place])
        if stated or isinstance(entries[place], Symbol) or entries[place] == -1:
            return target
        if not isinstance(others, int):
            return target
        return _with_entry(b, target, place, b.add(ops.Multiply(), self._size, others))


def _places(shape: Sequence[Dim], outer: Dim, batch: int) -> list[int]:
    """The axes that can hold a batch which, in memory, is repeated `outer` times."""
    return [
        axis
        for axis in range(len(shape))
        if _divides(product(shape[:axis]), outer)
        and _divides(outer * batch, product(shape[: axis + 1]))
    ]


def _with_entry(b: Builder, vector: OutPort, index: int, entry: OutPort) -> OutPort:
    head = [build.slice_axis(b, vector, 0, 0, index)] if index else []
    tail = [build.slice_axis(b, vector, 0, index + 1)] if index + 1 != vector.type.size else []
    return build.vector(b, *head, entry, *tail)
