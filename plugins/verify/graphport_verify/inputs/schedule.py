"""Which sizes and styles of values to try. A model that is slow to run gets only the first few."""

from collections.abc import Iterator
from typing import Literal

from graphport_verify.inputs.free_sizes import Ties
from graphport_verify.inputs.values import Style

Size = Literal["small", "medium", "single", "long", "least"]
Request = tuple[int, tuple[int, ...]]
"""A batch, and sizes for the other open axes."""

LEAST_TRIALS = 4
SCHEDULE: tuple[tuple[Size, Style], ...] = (
    ("medium", Style("noise", "unit", "edges", "right")),
    ("single", Style("patches", "natural", "signed", "left")),
    ("small", Style("blocks", "pixels", "large", "scattered")),
    ("long", Style("blocks", "natural", "edges", "right")),
    ("small", Style("waves", "quiet", "signed", "left")),
    ("least", Style("noise", "unit", "edges", "none")),
    ("single", Style("noise", "loud", "large", "right")),
    ("medium", Style("waves", "unit", "plain", "none")),
    ("medium", Style("blocks", "unit", "signed", "scattered")),
    ("single", Style("patches", "pixels", "plain", "none")),
    ("small", Style("waves", "natural", "edges", "right")),
    ("medium", Style("blocks", "loud", "plain", "left")),
    ("small", Style("noise", "unit", "signed", "right")),
    ("single", Style("blocks", "unit", "edges", "left")),
    ("medium", Style("patches", "unit", "plain", "none")),
)
"""After a first trial with small sizes and plain values."""

# Small odd sizes show the most faults, but many models need multiples of their stride, or a
# least length.
_SIZE_SETS = (
    (7, 11, 5, 13, 3, 9),
    (32, 64, 96, 128, 160, 192),
    (256, 320, 224, 288, 352, 384),
    (512, 640, 576, 704),
    (2048, 1024, 1536),
    (16000, 8000),
)
_LENGTHS = (16000, 4100, 1030, 520, 260, 130, 70)
TIES: tuple[Ties, ...] = ("named", "ranked", "ordered", "none")


def first_requests() -> Iterator[Request]:
    """To try until the source accepts one. Sizes of 1, and equal ones, are the last resort."""
    for batch, is_square in ((2, False), (1, False), (1, True)):
        for sizes in _SIZE_SETS:
            yield batch, sizes[:1] if is_square else sizes


def requests(size: Size, first: Request) -> list[Request]:
    """The choices for a size, given what the source accepted first."""
    batch, sizes = first
    larger = [item[: len(sizes)] for item in _SIZE_SETS if item[0] > sizes[0]]
    match size:
        case "small":
            return [first, (1, sizes)]
        case "medium":
            return [(count, item) for item in larger[:2] for count in (batch + 1, batch, 1)]
        case "single":
            return [(1, (23, 19, 25, 17, 21, 15)), *((1, s) for s in larger[:1]), (1, sizes)]
        case "least":
            return [(1, (1,)), (1, (1, 4))]
        case "long":
            return [of_length(length) for length in _LENGTHS]


def of_length(length: int) -> Request:
    return 1, tuple(max(length * (16 - step) // 16, 1) for step in range(6))
