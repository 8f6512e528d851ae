"""Seeing which way the decisions go, by computing what leads up to them in NumPy.

That serves for the decisions near the inputs. For a branch that is too deep, the source's runtime
gives what the branch reads. Clips and comparisons that are too deep are not watched.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import chain

import numpy as np

import graphport_ops as ops
from graphport import Array, Constant, Dim, Graph, Node, OutPort, Parameter, Symbol
from graphport_verify.comparing.coverage import Branch, Coverage, source_name
from graphport_verify.inputs.cost import products
from graphport_verify.inputs.decisions import (
    Decision,
    Outcome,
    find_decisions,
    source_names,
    upstream,
)
from graphport_verify.inputs.values import Feeds

Values = dict[OutPort, Array]

# In estimated seconds. Large tensors have their own allowance, so they do not starve small ones.
_PER_NODE, _PER_ELEMENT, _PER_PRODUCT = 4e-5, 4e-9, 4e-10
_FOR_SMALL_NODES, _FOR_LARGE_NODES = 0.04, 0.015
_LARGEST_WEIGHT = 1 << 21


class Watcher:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._types = graph, graph.input_types
        self._tapped: dict[str, OutPort] = {}
        self.decisions = find_decisions(graph)
        self.reached: set[Outcome] = set()
        self.seen_in: dict[Node, Feeds] = {}
        """For each decision that was watched, the smallest inputs that led to it."""
        self._unseen: set[Node] = set()
        """Those that some trial may have got to, without being watched."""
        self.spent = 0.0

    def open_outcomes(self, decision: Decision) -> set[Outcome]:
        return {(decision.node, name) for name in decision.outcomes} - self.reached

    def _open(self) -> set[Node]:
        """The decisions that are still worth computing."""
        return {
            node
            for node, decision in self.decisions.items()
            if self.open_outcomes(decision)
            and (decision.is_branch or node in self.seen_in or node not in self._unseen)
        }

    def _run(self, feeds: Feeds, wanted: Collection[Node], taps: Feeds) -> "_Run":
        run = _Run({node: self.decisions[node] for node in wanted}, self._sizes(feeds))
        if wanted:
            given = {node.out_port(): feeds[node.name] for node in self._graph.inputs}
            for name in taps.keys() & self._tapped.keys():
                port = self._tapped[name]
                given[port] = taps[name].astype(port.dtype.numpy, copy=False)
            run.values = run.graph(self._graph, given, ())
        self.spent += run.spent
        return run

    def _sizes(self, feeds: Feeds) -> dict[Dim, int]:
        pairs = (zip(t.shape or (), feeds[n].shape, strict=False) for n, t in self._types.items())
        return dict(chain(*pairs))

    def gains(self, feeds: Feeds, wanted: Collection[Node]) -> bool:
        """Whether these inputs would take one of the decisions a new way, and cheaply so."""
        run = self._run(feeds, wanted, {})
        return bool(run.taken - self.reached) and not run.unseen

    def record(self, feeds: Feeds, taps: Feeds) -> None:
        run = self._run(feeds, self._open(), taps)
        self.reached |= run.taken
        self._unseen |= run.unseen
        for node in run.seen:
            earlier = self.seen_in.setdefault(node, feeds)
            self.seen_in[node] = min(earlier, feeds, key=lambda f: sum(a.size for a in f.values()))

    def taps(self, feeds: Feeds) -> list[str]:
        """The tensors that the source's runtime must give, for deep branches to be seen."""
        branches = [node for node, item in self.decisions.items() if item.is_branch]
        run = self._run(feeds, branches, {})
        unseen = run.unseen
        ports: list[OutPort] = []
        for node in self._graph.owners():
            if unseen.intersection(_nested(node)):
                ports += node.sources
            elif node in unseen:
                ports += self.decisions[node].reads
        # What has no name is computed from the nearest tensors that have.
        unnamed = upstream(ports, lambda port: bool(port.names) or port in run.values)
        ports += [port for node in self._graph.nodes() if node in unnamed for port in node.sources]
        missing = (port for port in ports if port.constant is None and port not in run.values)
        self._tapped = {port.names[0]: port for port in missing if port.names}
        return list(self._tapped)

    def coverage(self) -> Coverage:
        found = Coverage()
        ran: list[Node] = []
        unknown: list[Node] = []
        self._cover(self._graph, found, ran, unknown)
        every, reached = source_names(self._graph.walk()), source_names(ran)
        unwatched = source_names(unknown).keys() - reached.keys()
        found.nodes, found.unwatched_nodes = len(every), len(unwatched)
        found.unreached_nodes = [n for n in every if n not in reached and n not in unwatched]
        return found

    def _cover(self, graph: Graph, found: Coverage, ran: list[Node], unknown: list[Node]) -> None:
        for node in graph.nodes():
            ran.append(node)
            name = source_name(node)
            for key, body in node.op.bodies.items():
                found.branches += 1
                if (node, key) in self.reached:
                    self._cover(body, found, ran, unknown)
                    continue
                found.branches += sum(len(inner.op.bodies) for inner in body.walk())
                nested = [(node, key), *((n, k) for n in body.walk() for k in n.op.bodies)]
                branches = [Branch(source_name(n), k) for n, k in nested]
                if node in self._unseen or node not in self.decisions:
                    found.unwatched_branches += branches
                    unknown += body.walk()
                else:
                    found.unreached_branches += branches
            decision = self.decisions.get(node)
            if decision and not decision.is_branch:
                missed = [side for side in decision.outcomes if (node, side) not in self.reached]
                if not missed or node not in self._unseen:
                    found.sides += len(decision.outcomes)
                    found.unreached_sides += [f"'{name}' {side}" for side in missed]


def _nested(node: Node) -> list[Node]:
    return [inner for body in node.op.bodies.values() for inner in body.walk()]


class _Run:
    """One call, computed as far as some decisions need and the allowances last."""

    def __init__(self, wanted: Mapping[Node, Decision], sizes: Mapping[Dim, int]) -> None:
        self._wanted, self._sizes = wanted, sizes
        self.values: Values = {}
        self._known: Values = {}
        self._left = {False: _FOR_SMALL_NODES, True: _FOR_LARGE_NODES}
        self._plans: dict[tuple[Graph, tuple[OutPort, ...]], list[Node]] = {}
        self.taken: set[Outcome] = set()
        self.seen: set[Node] = set()
        self.unseen: set[Node] = set()

    @property
    def spent(self) -> float:
        return _FOR_SMALL_NODES + _FOR_LARGE_NODES - sum(self._left.values())

    def graph(self, graph: Graph, values: Values, results: Sequence[OutPort]) -> Values:
        """The values, with those that it computes. One that cannot be computed stays absent."""
        key = (graph, tuple(results))
        if key not in self._plans:
            self._plans[key] = self._plan(graph, values, results)
        plan, values = self._plans[key], self._known | values
        read = {port for node in plan for port in node.sources} | {*results}
        for node in plan:
            is_read = any(port in read and port not in values for port in node.out_ports)
            if isinstance(node.op, ops.If | ops.Loop):
                self._control(node, values, is_read)
                continue
            if is_read or isinstance(node.op, ops.Comparison):
                self._compute(node, values)
            self._observe(node, values)
        return values

    def _plan(self, graph: Graph, given: Values, results: Sequence[OutPort]) -> list[Node]:
        ports, visited = list(results), set()
        for node in graph.nodes():
            if not self._wanted.keys().isdisjoint(_nested(node)):
                visited.add(node)
                ports += node.sources
            elif node in self._wanted:
                visited.add(node)
                ports += self._wanted[node].reads
        inferred = {
            port: value
            for node in upstream(ports, given.__contains__)
            for port in node.out_ports
            if not isinstance(node.op, Constant) and (value := self._inferred(port)) is not None
        }
        self._known |= inferred
        needed = visited | upstream(ports, lambda port: port in given or port in inferred)
        return [node for node in graph.nodes() if node in needed]

    def _observe(self, node: Node, values: Values) -> None:
        if decision := self._wanted.get(node):
            if all(port in values for port in decision.reads):
                self.seen.add(node)
                self.taken |= decision.taken(*(values[port] for port in decision.reads))
            else:
                self.unseen.add(node)

    def _compute(self, node: Node, values: Values) -> None:
        op = node.op
        if isinstance(op, Constant):
            if op.tensor.size <= _LARGEST_WEIGHT:
                values[node.out_port()] = op.tensor.array()
            return
        if isinstance(op, Parameter) or op.random or not all(p in values for p in node.sources):
            return
        arrays = [values[port] for port in node.sources]
        if self._affords(node, arrays):
            try:
                values.update(zip(node.out_ports, node.evaluate(arrays), strict=True))
            except Exception:  # An operator of any plugin may raise anything.
                return

    def _inferred(self, port: OutPort) -> Array | None:
        """A value that follows from the sizes of the inputs, however deep it is."""
        if port.value is not None or not port.dtype.is_integer or (held := port.elements) is None:
            return port.value
        items = [self._sizes.get(item, item) for item in held.flat]
        if any(isinstance(item, Symbol) for item in items):
            return None
        return np.array(items, port.dtype.numpy).reshape(held.shape)

    def _affords(self, node: Node, arrays: Sequence[Array]) -> bool:
        op, shapes = node.op, [array.shape for array in arrays]
        elements = float(max((a.size for a in arrays[isinstance(op, ops.Gather) :]), default=0))
        if op.reads_shape:
            elements = 0
        elif isinstance(op, ops.Range):
            elements = abs((float(arrays[1]) - float(arrays[0])) / (float(arrays[2]) or 1))
        elif isinstance(op, ops.Broadcast | ops.Tile | ops.Interpolate):
            asked = math.prod(map(float, np.abs(arrays[1]).flat)) if arrays[1:] else 1
            elements = max(elements, asked) if arrays[-1].dtype.kind == "i" else elements * asked
        elif isinstance(op, ops.Elementwise) and len(arrays) > 1:
            aligned = [(1,) * (max(map(len, shapes)) - len(shape)) + shape for shape in shapes]
            elements = math.prod(map(max, zip(*aligned, strict=True)))
        elif isinstance(op, ops.Grouped):
            elements = arrays[0].size * shapes[1][0] / max(shapes[0][1], 1)
        elif isinstance(op, ops.MatMul | ops.Gemm):
            elements = arrays[0].size * max(shapes[1][-2:]) / max(shapes[0][-1], 1)
        elif isinstance(op, ops.NonMaxSuppression):
            elements = arrays[1].size * 2000
        if not elements < 1e9:
            return False
        cost = _PER_ELEMENT * elements + _PER_PRODUCT * products(op, shapes, int(elements))
        is_large = cost > 4 * _PER_NODE
        if cost + _PER_NODE > self._left[is_large]:
            return False
        self._left[is_large] -= cost + _PER_NODE
        return True

    def _control(self, node: Node, values: Values, is_read: bool) -> None:
        self._observe(node, values)
        op, sources = node.op, node.sources
        first = 2 if isinstance(op, ops.Loop) else 1
        inner = self._wanted.keys() & _nested(node)
        if not all(port in values for port in sources[:first]):
            self.unseen |= inner
        elif is_read or inner:
            arrays = [values.get(port) for port in sources[first:]]
            if isinstance(op, ops.If):
                body = op.then_body if values[sources[0]] else op.else_body
                results = self._body(body, arrays, len(body.outputs) if is_read else 0)
            else:
                trips, goes_on = (values[port] for port in sources[:2])
                results = self._loop(node.op_as(ops.Loop), int(trips), bool(goes_on), arrays, inner)
            pairs = zip(node.out_ports, results, strict=False)
            values.update((port, array) for port, array in pairs if array is not None)

    def _body(self, body: Graph, arrays: Sequence[Array | None], count: int) -> list[Array | None]:
        """Its first `count` results."""
        pairs = zip(body.inputs, arrays, strict=True)
        given = {node.out_port(): array for node, array in pairs if array is not None}
        results = [node.sources[0] for node in body.outputs[:count]]
        return list(map(self.graph(body, given, results).get, results))

    def _loop(
        self, op: ops.Loop, trips: int, goes_on: bool, arrays: list[Array | None], inner: set[Node]
    ) -> list[Array | None]:
        steps: list[list[Array | None]] = []
        while goes_on and len(steps) != trips:
            self._left[False] -= _PER_NODE * 4
            given = [np.array(len(steps)), *arrays]
            flag, *results = self._body(op.body, given, len(op.body.outputs))
            if flag is None or self._left[False] <= 0:
                self.unseen |= inner
                return []
            goes_on, arrays[: op.carried] = bool(flag), results[: op.carried]
            steps.append(results[op.carried :])
        return [*arrays[: op.carried], *map(_stacked, zip(*steps, strict=True))]


def _stacked(items: Sequence[Array | None]) -> Array | None:
    known = [item for item in items if item is not None]
    fit = len(known) == len(items) and len({item.shape for item in known}) == 1
    return np.stack(known) if fit else None
