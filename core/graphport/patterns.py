"""Patterns that describe a piece of a graph, and the matcher that finds them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from graphport._graph.op import Constant, Op
from graphport._graph.ports import OutPort
from graphport._graph.printer import constant_text

__all__ = ["Pattern", "constant", "either", "op", "value"]

Bindings: TypeAlias = "dict[str | Pattern, OutPort]"
Miss: TypeAlias = tuple[float, str]


class Pattern:
    """Matches the port that holds a value. One pattern or name used twice means one port."""

    _root_types: tuple[type[Op], ...] = (Op,)
    """The operators that can produce a matching value."""

    def __init__(self, name: str = "", where: Callable[[OutPort], bool] | None = None) -> None:
        self._key: str | Pattern = name or self
        self._where = where

    def _matches(self, port: OutPort, bound: Bindings) -> Iterator[Bindings]:
        """Every match of `port` that agrees with what is already bound."""
        if self._key in bound:
            if bound[self._key] is port:
                yield bound
            return
        for found in self._own_matches(port, bound | {self._key: port}):
            if self._where is None or self._where(port):
                yield found

    def _nearest_miss(self, port: OutPort, bound: Bindings) -> Miss:
        """For a port that does not match: how much did, and what was wrong then."""
        if self._key in bound:
            earlier = _describe(bound[self._key])
            return len(bound), f"{_describe(port)} should be the same value as {earlier}"
        for found in self._own_matches(port, bound | {self._key: port}):
            return len(found), f"{_describe(port)} fails the pattern's `where` condition"
        return self._miss(port, bound | {self._key: port})

    def _own_matches(self, port: OutPort, bound: Bindings) -> Iterator[Bindings]:
        """The base class matches any value."""
        yield bound

    def _miss(self, port: OutPort, bound: Bindings) -> Miss:
        raise NotImplementedError


class _Constant(Pattern):
    equal_to: float | Sequence[float] | None = None

    def _own_matches(self, port: OutPort, bound: Bindings) -> Iterator[Bindings]:
        tensor = port.constant
        if tensor is None:
            return
        if self.equal_to is not None:
            wanted = np.asarray(self.equal_to)
            if wanted.shape != tensor.shape and not (wanted.ndim == 0 and tensor.size == 1):
                return
            # A literal such as 0.1 means the nearest value of the constant's own type.
            rounded = wanted.astype(tensor.dtype.numpy) if tensor.dtype.is_float else wanted
            if not np.all(tensor.array() == rounded):
                return
        yield bound

    def _miss(self, port: OutPort, bound: Bindings) -> Miss:
        if port.constant is None:
            return len(bound) - 1, f"{_describe(port)} is not a constant"
        return len(bound) - 0.5, f"{_describe(port)} is not {self.equal_to}"


class _Operator(Pattern):
    inputs: Sequence[Pattern]
    attributes: dict[str, Any]

    def _own_matches(self, port: OutPort, bound: Bindings) -> Iterator[Bindings]:
        node = port.node
        if not isinstance(node.op, self._root_types):
            return
        if any(getattr(node.op, name) != wanted for name, wanted in self.attributes.items()):
            return
        if not self.inputs:
            yield bound
        elif len(self.inputs) == len(node.in_ports):
            sources = node.sources
            yield from _match_all(self.inputs, sources, bound)
            if node.op.commutative and sources[0] is not sources[1]:
                yield from _match_all(self.inputs, sources[::-1], bound)

    def _miss(self, port: OutPort, bound: Bindings) -> Miss:
        node, sources = port.node, port.node.sources
        if not isinstance(node.op, self._root_types):
            kinds = " or ".join(kind.__name__ for kind in self._root_types)
            return len(bound) - 1, f"{_describe(port)} is no {kinds}"
        for name, wanted in self.attributes.items():
            if (found := getattr(node.op, name)) != wanted:
                return len(bound) - 0.5, f"{node.label} has {name}={found!r}, not {wanted!r}"
        if len(sources) != len(self.inputs):
            cause = f"{node.label} has {len(sources)} inputs, not {len(self.inputs)}"
            return len(bound) - 0.5, cause
        orders = [sources, sources[::-1]] if node.op.commutative else [sources]
        return _nearest(_miss_among(self.inputs, order, bound) for order in orders)


class _Either(Pattern):
    choices: Sequence[Pattern]

    def _own_matches(self, port: OutPort, bound: Bindings) -> Iterator[Bindings]:
        for choice in self.choices:
            yield from choice._matches(port, bound)

    def _miss(self, port: OutPort, bound: Bindings) -> Miss:
        return _nearest(choice._nearest_miss(port, bound) for choice in self.choices)


def _nearest(misses: Iterable[Miss]) -> Miss:
    return max(misses, key=lambda miss: miss[0])


def _miss_among(patterns: Sequence[Pattern], ports: Sequence[OutPort], bound: Bindings) -> Miss:
    if matches := list(patterns[0]._matches(ports[0], bound)):
        return _nearest(_miss_among(patterns[1:], ports[1:], found) for found in matches)
    return patterns[0]._nearest_miss(ports[0], bound)


def _describe(port: OutPort) -> str:
    constant = isinstance(port.node.op, Constant)
    return f"the constant {constant_text(port)}" if constant else port.node.label


def _match_all(
    patterns: Sequence[Pattern], ports: Sequence[OutPort], bound: Bindings
) -> Iterator[Bindings]:
    if not patterns:
        yield bound
        return
    for found in patterns[0]._matches(ports[0], bound):
        yield from _match_all(patterns[1:], ports[1:], found)


def value(name: str = "", *, where: Callable[[OutPort], bool] | None = None) -> Pattern:
    """Any value."""
    return Pattern(name, where)


def constant(
    equal_to: float | Sequence[float] | None = None,
    *,
    name: str = "",
    where: Callable[[OutPort], bool] | None = None,
) -> Pattern:
    """A constant; if `equal_to` is given, exactly that one. A number matches a single element."""
    pattern = _Constant(name, where)
    pattern.equal_to = equal_to
    return pattern


def op(
    kind: type[Op] | tuple[type[Op], ...],
    *inputs: Pattern,
    name: str = "",
    where: Callable[[OutPort], bool] | None = None,
    **attributes: Any,
) -> Pattern:
    """An output of a node with this operator and these attributes. No inputs means any inputs."""
    pattern = _Operator(name, where)
    pattern._root_types = kind if isinstance(kind, tuple) else (kind,)
    pattern.inputs, pattern.attributes = inputs, attributes
    return pattern


def either(*choices: Pattern, name: str = "") -> Pattern:
    """Any one of several patterns, tried in order."""
    pattern = _Either(name)
    pattern.choices = choices
    pattern._root_types = tuple(kind for choice in choices for kind in choice._root_types)
    return pattern
