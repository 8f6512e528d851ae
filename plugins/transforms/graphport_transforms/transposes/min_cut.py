"""The minimum cut of a directed graph."""

from collections import defaultdict, deque
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import TypeAlias

Arc: TypeAlias = tuple[Hashable, Hashable, float]

_STEPS_PER_ARC = 64


def source_side(arcs: Sequence[Arc], source: Hashable, sink: Hashable) -> set[Hashable] | None:
    """The smallest set with `source` and without `sink` that the least capacity leaves.

    None if finding it would take more than linear time, which takes a wide and tangled graph.
    """
    spare: dict[Hashable, dict[Hashable, float]] = defaultdict(dict)
    for tail, head, capacity in arcs:
        spare[tail][head] = spare[tail].get(head, 0) + capacity
    steps = _STEPS_PER_ARC * len(arcs)
    # What once failed to reach the sink never will, so no later search enters it.
    cut_off = {source}
    for start in list(spare[source]):
        while start is not sink and start in spare[source] and start not in cut_off:
            parents, pending = {start: source}, deque([start])
            while pending and sink not in parents:
                heads = spare[tail := pending.popleft()]
                steps -= 1 if sink in heads else len(heads)
                for head in [sink] if sink in heads else heads:
                    if head not in parents and head not in cut_off:
                        parents[head] = tail
                        pending.append(head)
            if steps < 0:
                return None
            if sink in parents:
                _push_flow(spare, parents, sink)
            else:
                cut_off.update(parents)
    return cut_off


def _push_flow(
    spare: dict[Hashable, dict[Hashable, float]], parents: dict[Hashable, Hashable], sink: Hashable
) -> None:
    path = [sink]
    while path[-1] in parents:
        path.append(parents[path[-1]])
    flow = min(spare[tail][head] for head, tail in pairwise(path))
    for head, tail in pairwise(path):
        spare[tail][head] -= flow
        if not spare[tail][head]:
            del spare[tail][head]
        spare[head][tail] = spare[head].get(tail, 0) + flow
