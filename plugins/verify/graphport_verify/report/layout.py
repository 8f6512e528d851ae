"""Placing a graph in rows from top to bottom, in time that is linear in its size but for sorting.

A value that skips rows gets one lane beside their nodes, which all its consumers share.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

NODE_WIDTH = 184
"""With the gap to its neighbours."""
LANE_WIDTH = 14
LONGEST_EDGE = 48
"""In rows. Lanes for longer edges would make the drawing grow with the square of the graph."""
_NODE_WEIGHT = 50
_PULL_TO_CENTRE = 0.8


@dataclass
class Layout:
    rows: list[int]
    xs: list[int]
    """The centre of each node."""
    lanes: list[list[int]]
    """For each node, where its value passes each of the rows below it."""


def lay_out(sources: Sequence[Sequence[int]]) -> Layout:
    """`sources` has the nodes that each node reads, all of which come before it."""
    rows = _rows(sources)
    near = [
        [s for s in own if row - rows[s] <= LONGEST_EDGE]
        for own, row in zip(sources, rows, strict=True)
    ]
    last_read = list(rows)
    by_row: dict[int, list[int]] = defaultdict(list)
    for node, own in enumerate(near):
        by_row[rows[node]].append(node)
        for source in own:
            last_read[source] = max(last_read[source], rows[node])

    layout = Layout(rows, [0] * len(rows), [[] for _ in rows])
    above: dict[int, float] = {}
    for row in sorted(by_row):
        wishes = {value: x for value, x in above.items() if last_read[value] > row}
        for node in by_row[row]:
            # A node follows those right above it, so that a chain stays straight.
            direct = [s for s in near[node] if rows[s] == row - 1] or near[node]
            wishes[node] = fmean([above[s] for s in direct] or [0])
            if len(by_row[row]) == 1 and len(near[node]) > 1:
                wishes[node] *= _PULL_TO_CENTRE if abs(wishes[node]) > NODE_WIDTH else 0
        order = sorted(wishes, key=lambda item: (wishes[item], rows[item] != row, -rows[item]))
        places = _spread([(wishes[item], rows[item] == row) for item in order])
        above = dict(zip(order, places, strict=True))
        for item, x in above.items():
            if rows[item] == row:
                layout.xs[item] = round(x)
            else:
                layout.lanes[item].append(round(x))
    return layout


def _rows(sources: Sequence[Sequence[int]]) -> list[int]:
    """Each node is as late as its consumers allow, so that side inputs stay near their use."""
    rows: list[int] = []
    for own in sources:
        rows.append(1 + max((rows[source] for source in own), default=-1))
    latest: dict[int, int] = {}
    for node in reversed(range(len(rows))):
        rows[node] = latest.get(node, rows[node])
        for source in sources[node]:
            latest[source] = min(latest.get(source, rows[node]), rows[node] - 1)
    return rows


def _spread(wishes: Sequence[tuple[float, bool]]) -> list[float]:
    """The places nearest to those wished for that do not overlap. Lanes give way to nodes."""
    offsets: list[float] = []
    edge = 0.0
    # Items that would overlap move as a block: its weight, its weighted shift and its length.
    blocks: list[tuple[float, float, int]] = []
    for wish, is_node in wishes:
        width, weight = (NODE_WIDTH, _NODE_WEIGHT) if is_node else (LANE_WIDTH, 1)
        offsets.append(edge + width / 2)
        edge += width
        mass, moment, length = float(weight), weight * (wish - offsets[-1]), 1
        while blocks and blocks[-1][1] / blocks[-1][0] >= moment / mass:
            other = blocks.pop()
            mass, moment, length = mass + other[0], moment + other[1], length + other[2]
        blocks.append((mass, moment, length))
    shifts = (moment / mass for mass, moment, length in blocks for _ in range(length))
    return [offset + shift for offset, shift in zip(offsets, shifts, strict=True)]
