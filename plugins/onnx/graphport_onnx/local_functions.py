"""The functions that a model defines, and how far they expand."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from graphport import UnsupportedError, limits
from graphport_onnx.messages import domain_of

Key = tuple[str, str, str]
Cost = Counter[str | None]
"""Under None, a number of nodes. Under an attribute's name, how often its graph is copied."""


def require_call_depth(depth: int) -> None:
    if depth > limits.MAX_NESTING:
        raise UnsupportedError(f"functions call each other more than {limits.MAX_NESTING} deep")


class LocalFunctions:
    def __init__(self, functions: Sequence[Any]) -> None:
        self._functions = {(domain_of(f), f.name, f.overload): f for f in functions}
        self._costs: dict[Key, Cost] = {}
        self._refusals: dict[Key, str] = {}

    def called_by(self, node: Any) -> Any:
        """The function that a node calls, or None."""
        return self._functions.get(_key(node))

    def size(self, call: Any) -> int:
        """The most nodes that a call expands to, worked out without expanding it."""
        return self._cost([call], ())[None]

    def _cost(self, nodes: Sequence[Any], callers: tuple[Key, ...]) -> Cost:
        total: Cost = Counter()
        pending = [(node, 1) for node in nodes]
        while pending:
            node, times = pending.pop()
            callee = self._function_cost(_key(node), callers) if self.called_by(node) else None
            total[None] += times * (1 + (callee[None] if callee else 0))
            for item in node.attribute:
                copies = times if callee is None else times * callee[item.name]
                if item.ref_attr_name:
                    total[item.ref_attr_name] += copies
                elif copies:
                    pending += [(inner, copies) for inner in item.g.node]
        return total

    def _function_cost(self, key: Key, callers: tuple[Key, ...]) -> Cost:
        function = self._functions[key]
        if key in self._refusals:
            raise UnsupportedError(self._refusals[key])
        if key in callers:
            raise UnsupportedError(f"the function '{function.name}' calls itself")
        require_call_depth(len(callers) + 1)
        if key not in self._costs:
            try:
                cost = self._cost(function.node, (*callers, key))
                for default in function.attribute_proto:
                    nodes = self._cost(default.g.node, (*callers, key))[None]
                    cost[None] += cost[default.name] * nodes
            except UnsupportedError as error:
                self._refusals[key] = error.cause
                raise
            self._costs[key] = cost
        return self._costs[key]


def _key(node: Any) -> Key:
    return domain_of(node), node.op_type, node.overload
