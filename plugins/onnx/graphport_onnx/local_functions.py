"""The functions that a model defines, and the limits on expanding them."""

from collections.abc import Sequence
from typing import Any

from graphport import UnsupportedError
from graphport_onnx.messages import domain_of

MAX_CALL_DEPTH = 32


def _key(function: Any) -> tuple[str, str, str]:
    return domain_of(function), function.name, function.overload


class LocalFunctions:
    def __init__(self, functions: Sequence[Any]) -> None:
        self._functions = {_key(function): function for function in functions}
        self._measured: dict[tuple[str, str, str], tuple[int, int]] = {}

    def called_by(self, node: Any) -> Any:
        """The function that a node calls, or None."""
        return self._functions.get((domain_of(node), node.op_type, node.overload))

    def size(self, function: Any) -> int:
        """How many nodes a call expands to, worked out without expanding it."""
        return self._measure(function, ())[0]

    def _measure(self, function: Any, callers: tuple[Any, ...]) -> tuple[int, int]:
        """The number of nodes, and how deep the calls go."""
        key = _key(function)
        if key in callers:
            raise UnsupportedError(f"the function '{function.name}' calls itself")
        if key not in self._measured and len(callers) < MAX_CALL_DEPTH:
            size = depth = 0
            pending = list(function.node)
            pending += [node for item in function.attribute_proto for node in item.g.node]
            while pending:
                node = pending.pop()
                pending += [inner for item in node.attribute for inner in item.g.node]
                callee = self.called_by(node)
                more, deeper = self._measure(callee, (*callers, key)) if callee else (0, 0)
                size, depth = size + 1 + more, max(depth, deeper)
            self._measured[key] = size, depth + 1
        if key not in self._measured or self._measured[key][1] > MAX_CALL_DEPTH:
            raise UnsupportedError(f"functions call each other more than {MAX_CALL_DEPTH} deep")
        return self._measured[key]
