"""Topological sorting, in linear time and without recursion."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, TypeVar

from graphport._errors import Error, ModelError

T = TypeVar("T", bound=Hashable)


def _node_cycle(nodes: list[Any]) -> Error:
    return ModelError(f"the graph has a cycle: {' -> '.join(node.name for node in nodes[:20])}")


def topological_sort(
    roots: Iterable[T],
    needs: Callable[[T], Collection[T]],
    cycle_error: Callable[[list[T]], Error] = _node_cycle,
) -> list[T]:
    """The roots and all that they need. Roots that are already sorted keep their order."""
    done: dict[T, None] = {}
    for root in roots:
        if root in done:
            continue
        if all(map(done.__contains__, first := needs(root))):  # Most are, so this saves much time.
            done[root] = None
            continue
        path = {root: iter(first)}
        stack = [root]
        while stack:
            for needed in path[stack[-1]]:
                if needed in path:
                    raise cycle_error([needed, *reversed(stack[stack.index(needed) :])])
                if needed not in done:
                    path[needed] = iter(needs(needed))
                    stack.append(needed)
                    break
            else:
                item = stack.pop()
                del path[item]
                done[item] = None
    return list(done)
