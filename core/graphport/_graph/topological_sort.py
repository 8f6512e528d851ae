"""Topological sorting, in linear time and without recursion."""

from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, TypeVar

T = TypeVar("T", bound=Hashable)


class Cycle(Exception):
    """`members` each need the one before; the first is repeated at the end."""

    def __init__(self, members: list[Any]) -> None:
        super().__init__()
        self.members = members


def dependencies_first(roots: Iterable[T], needs: Callable[[T], Collection[T]]) -> list[T]:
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
                    raise Cycle([needed, *reversed(stack[stack.index(needed) :])])
                if needed not in done:
                    path[needed] = iter(needs(needed))
                    stack.append(needed)
                    break
            else:
                item = stack.pop()
                del path[item]
                done[item] = None
    return list(done)
