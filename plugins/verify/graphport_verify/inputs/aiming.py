"""Proposing inputs for what no trial has reached."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product, zip_longest

import numpy as np

import graphport_ops as ops
from graphport import Array, DType, Graph, Node, Parameter
from graphport_verify.inputs.decisions import Decision, is_flag, upstream
from graphport_verify.inputs.uses import Use, small_constant
from graphport_verify.inputs.values import Feeds, as_type
from graphport_verify.inputs.watching import Watcher

_MOST_COMBINATIONS = 32
_MAGNITUDES = (10.0, 255.0, 1e-3, 32767.0, 1e-6, 1e6)
_LONGEST_AXIS = 1 << 17


def flag_combinations(graph: Graph, uses: Mapping[str, Use], seed: int) -> list[Feeds]:
    """Every combination of a few flags and codes, or a sample if there are many."""
    choices: dict[str, list[Array]] = {}
    for node in graph.inputs:
        port, use = node.out_port(), uses[node.name]
        shape = [size for size in port.shape or () if isinstance(size, int)]
        if is_flag(node):
            bits = product((True, False), repeat=math.prod(shape))
            choices[node.name] = [np.reshape(values, shape) for values in bits]
        elif port.dtype.is_integer and port.type.size == 1 and (use.codes or use.is_mask):
            if not (use.is_size or use.is_count or use.is_length or use.index_limit):
                codes = sorted({round(code) for code in use.codes} or {0})
                other = codes[0] // 2 if codes[0] > 1 else codes[-1] + 1
                choices[node.name] = [
                    as_type(np.full(shape, c), port.dtype) for c in (*codes, other)
                ]
    if math.prod(map(len, choices.values())) <= _MOST_COMBINATIONS:
        rows = list(product(*choices.values())) if choices else []
    else:
        random = np.random.default_rng(seed)
        rows = [
            tuple(values[random.integers(len(values))] for values in choices.values())
            for _ in range(_MOST_COMBINATIONS)
        ]
    return [dict(zip(choices, row, strict=True)) for row in rows]


class Aimer:
    def __init__(
        self,
        graph: Graph,
        uses: Mapping[str, Use],
        watcher: Watcher,
        of_length: Callable[[int], Iterable[Feeds]],
        seed: int,
    ) -> None:
        self._uses, self._watcher, self._of_length = uses, watcher, of_length
        self._dtypes = {name: type.dtype for name, type in graph.input_types.items()}
        self._owners = {body: node for node in graph.walk() for body in node.op.bodies.values()}
        self._random = np.random.default_rng([seed, 1])
        self._deadline = 0.0

    def targets(self, seconds: float) -> Iterator[Decision]:
        """The decisions that have not gone every way, for as long as watching may take.

        Branches come first, and again at the end: their conditions may have several parts.
        """
        watcher, self._deadline = self._watcher, self._watcher.spent + seconds
        branches = [item for item in watcher.decisions.values() if item.is_branch]
        sides = [item for item in watcher.decisions.values() if not item.is_branch]
        # An inner branch comes before its owner in that order, and is seen only after it.
        for decision in (*reversed(branches), *sides, *branches):
            if decision.node in watcher.seen_in and self._is_open(decision):
                yield decision

    def _is_open(self, decision: Decision) -> bool:
        return self._watcher.spent < self._deadline and bool(self._watcher.open_outcomes(decision))

    def proposals(self, decision: Decision, latest: Feeds) -> Iterator[Feeds]:
        """Changes to inputs that got to the decision, and to the `latest` that got further."""
        share = self._watcher.spent + (self._deadline - self._watcher.spent) / 3
        for feeds in self._candidates(decision, latest):
            if not self._is_open(decision) or self._watcher.spent > share:
                return
            yield feeds

    def _candidates(self, decision: Decision, latest: Feeds) -> Iterator[Feeds]:
        names, bounds = self._causes(decision)
        for bound in sorted(bound for bound in bounds if 1 <= bound < _LONGEST_AXIS):
            for length in (int(bound) + 1, int(bound), int(bound) - 1):
                for feeds in self._of_length(length) if length else ():
                    seen = self._watcher.seen_in[decision.node]
                    yield feeds | {n: a for n, a in seen.items() if a.size == feeds[n].size == 1}
        bases = {id(feeds): feeds for feeds in (self._watcher.seen_in[decision.node], latest)}
        for base in bases.values():
            changes = [self._changes(name, base[name], decision) for name in names]
            # Each input in turn gets its likeliest change, then its next.
            for turn in zip_longest(*changes):
                yield from (base | change for change in turn if change)

    def _causes(self, decision: Decision) -> tuple[list[str], set[float]]:
        """The inputs whose values lead to a decision, and the sizes that are tested on the way."""
        nodes: set[Node] = set()
        ports, graph = list(decision.reads), decision.node.graph
        while True:
            found = upstream(ports, lambda port: False)
            nodes |= found
            if (owner := self._owners.get(graph)) is None:
                break
            pairs = zip(reversed(graph.inputs), reversed(owner.sources), strict=False)
            ports, graph = [port for node, port in pairs if node in found], owner.graph
        names = [n.name for n in graph.inputs if n in nodes and isinstance(n.op, Parameter)]
        if not any(node.op.reads_shape for node in nodes):
            return names, set()
        tests = [node for node in nodes if isinstance(node.op, ops.Comparison)]
        operands = (port for node in tests for port in node.sources if port.dtype.is_integer)
        sizes = {float(c[0]) for port in operands if (c := small_constant(port)) is not None}
        return names, {*sizes, *decision.bounds}

    def _changes(self, name: str, array: Array, decision: Decision) -> Iterator[Feeds]:
        dtype, use = self._dtypes[name], self._uses[name]
        if dtype is DType.boolean or use.is_mask or use.is_size or use.indexes_input:
            return
        marks = sorted(use.landmarks - {0}, key=abs, reverse=True)[:4]
        marks += [bound for bound in decision.bounds if bound and bound not in marks]
        ranges = [r for m in marks for r in ((0, 3 * m), (1.5 * m, m / 4), (m / 2, m / 4))]
        ranges += [(code, 0) for code in sorted(use.codes)[:8]]
        sizes = (1, *(_MAGNITUDES if dtype.is_float else _MAGNITUDES[:2]))
        ranges += [(size * center, size) for size in sizes for center in (0, 1.1, -1.1)]
        noise = np.asarray(self._random.uniform(-1, 1, array.shape))
        for center, spread in (*ranges, (0, 0)):
            values = center + spread * noise
            if use.index_limit:
                values = np.clip(values, 0, use.index_limit - 1)
            if use.is_count or use.is_length:
                values = np.clip(values, 0, 1000)
            yield {name: as_type(values, dtype)}
