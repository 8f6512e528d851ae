"""Building a Loop from a While."""

from collections.abc import Sequence

import graphport_ops as ops
from graphport import (
    Builder,
    DType,
    Extraction,
    Graph,
    OutPort,
    Parameter,
    SourceGraph,
    Symbol,
    TensorType,
)
from graphport_ops import build, settled
from graphport_tf.control_flow import lists
from graphport_tf.control_flow.loop_analysis import LoopAnalysis


def truth(b: Builder, x: OutPort) -> OutPort:
    """TensorFlow takes a scalar as true unless it is zero, and any other tensor unless empty."""
    if x.shape:
        x = build.count(b, x)
    return build.cast(b, build.as_scalar(b, x), DType.boolean)


def subgraph(graph: SourceGraph, inputs: Sequence[str], outputs: Sequence[str]) -> SourceGraph:
    return SourceGraph(inputs, outputs, graph.needed(outputs), name=graph.name)


class LoopBuilder:
    def __init__(
        self,
        node: Extraction,
        cond: SourceGraph,
        body: SourceGraph,
        initial: Sequence[OutPort],
        joined: Sequence[int],
        uniform: Sequence[int],
    ) -> None:
        """`joined` lists are only concatenated afterwards, and `uniform` ones are stacked."""
        self._joined = joined
        self._node, self._cond, self._body = node, cond, body
        self._b = node.builder
        self._initial = list(initial)
        used = [index for index in range(len(initial)) if node.uses_output(index)]
        # A Loop's own stacking does not compare shapes, so other lists are written item by item.
        stackable = [i for i in used if i in uniform or _is_stackable(initial[i], i in joined)]
        self._analysis = LoopAnalysis(cond, body, initial, used, stackable)
        self._names = [body.inputs[index] for index in self._analysis.carried]

    def build(self) -> list[OutPort]:
        """The last values. Lists that are only joined afterwards may come as one long item."""
        b, analysis, captured = self._b, self._analysis, self._node.captured
        translated, types = self._translated_body()
        test = None
        if analysis.bounds is None:
            test = self._node.body(subgraph(self._cond, self._names, self._cond.outputs), types)
        first = [self._initial[index] for index in analysis.carried]
        condition = truth(b, b.inline(test, first + captured)[0]) if test else b.constant(True)

        items = dict(
            zip(analysis.scans, list(translated.output_types.values())[len(first) :], strict=True)
        )
        growing = [
            i for i in items if i in self._joined and lists.is_unwritten(self._initial[i].type)
        ]
        first += [lists.blank(b, 0, items[index]) for index in growing]
        types += [_varying(port.type) for port in first[len(types) :]]
        body = self._iteration(translated, test, types, growing)
        loop = ops.Loop(body=body, carried=len(first))
        ports = iter(b.add_node(loop, self._trips(), condition, *first, *captured).out_ports)

        last = {index: next(ports) for index in analysis.carried}
        last |= {index: build.unsqueeze(b, next(ports), [0]) for index in growing}
        last |= {i: self._filled(i, next(ports)) for i in analysis.scans if i not in growing}
        return [last.get(index) or b.constant(0) for index in range(len(self._initial))]

    def _translated_body(self) -> tuple[Graph, list[TensorType]]:
        """The body, translated for types that hold in every iteration.

        Extractors rely on the sizes that they see, so it is translated again after each widening.
        """
        analysis = self._analysis
        outputs = [self._body.outputs[index] for index in analysis.carried]
        source = subgraph(
            self._body, self._names, outputs + [s.item for s in analysis.scans.values()]
        )
        types = [self._initial[index].type for index in analysis.carried]
        varying: set[Symbol] = set()
        while True:
            translated = self._node.body(source, types)
            for position, result in enumerate(translated.outputs):
                result.name = f"{source.name}/{position}"
            wider = []
            for index, old, new in zip(
                analysis.carried, types, translated.output_types.values(), strict=False
            ):
                if lists.is_unwritten(old) and not lists.is_unwritten(new):
                    count = lists.length(self._b, self._initial[index])
                    self._initial[index] = lists.blank(self._b, count, new)
                    old = self._initial[index].type
                wider.append(settled(old, new, varying))
            if wider == types:
                return translated, types
            types = wider

    def _iteration(
        self,
        translated: Graph,
        test: Graph | None,
        types: Sequence[TensorType],
        growing: Sequence[int],
    ) -> Graph:
        graph = Graph(translated.name, resizable=translated.resizable)
        b = Builder(graph, self._b.name, self._b.origin)
        b.add(Parameter(type=TensorType(DType.i64, ())), name="iteration")
        current = [b.add(Parameter(type=type)) for type in types]
        captured = [b.add(Parameter(type=port.type)) for port in self._node.captured]
        count = len(self._names)
        results = b.inline(translated, current[:count] + captured)
        following = results[:count]
        items = dict(zip(self._analysis.scans, results[count:], strict=True))
        condition = truth(b, b.inline(test, following + captured)[0]) if test else b.constant(True)
        for index, so_far in zip(growing, current[count:], strict=True):
            following.append(lists.extended(b, so_far, items.pop(index)))
        for position, port in enumerate([condition, *following, *items.values()]):
            b.result(f"{translated.name}/{position}", port)
        graph.prune()
        return graph

    def _trips(self) -> OutPort:
        b, bounds = self._b, self._analysis.bounds
        if bounds is None:
            return b.constant(-1)
        limits = self._node.inline(subgraph(self._cond, [], [limit for _, limit in bounds]))
        trips = None
        for (first, _), limit in zip(bounds, limits, strict=True):
            ends = (build.cast(b, build.as_scalar(b, end), DType.i64) for end in (limit, first))
            count = b.add(ops.Subtract(), *ends)
            trips = b.add(ops.Minimum(), trips, count) if trips else count
        assert trips
        return b.add(ops.Maximum(), trips, 0)

    def _filled(self, index: int, rows: OutPort) -> OutPort:
        """A list, once the rows that the loop collected are in it."""
        b, before = self._b, self._initial[index]
        if self._analysis.scans[index].appends:
            return lists.extended(b, before, rows)
        if rows.dims[0] == before.dims[0] and not b.graph.resizable:
            return rows
        if lists.is_unwritten(before.type):
            return lists.at_least(b, rows, lists.length(b, before))
        rest = build.slice_axis(b, lists.fitted(b, before, rows), 0, lists.length(b, rows))
        return b.add(ops.Concat(axis=0), rows, rest)


def _is_stackable(items: OutPort, joined: bool) -> bool:
    """Whether a list is new, and either states the shape of its items or needs none."""
    is_new = isinstance(items.node.op, ops.Broadcast)
    return is_new and (joined or not lists.is_unwritten(items.type))


def _varying(type: TensorType) -> TensorType:
    """The type with its empty axes free to grow."""
    return TensorType(type.dtype, type.shape and tuple(size or Symbol() for size in type.shape))
