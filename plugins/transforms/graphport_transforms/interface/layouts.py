"""The syntax of `--layout`: nchw, nhwc->nchw, [n,c,...]->[n,...,c]."""

import re
from dataclasses import dataclass

from graphport import OutPort, UsageError

_REST = "..."
_EXAMPLE = "Write it like 'nchw', or in quotes like 'nhwc->nchw', with the model's layout first."

Labels = tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    text: str
    source: Labels
    """The order of axes in the source model."""
    target: Labels
    """Their order in the converted model."""

    def labels(self, rank: int) -> tuple[Labels, Labels]:
        """Both orders, with a label of its own for each axis. Unnamed axes keep their order."""
        return _expanded(self.source, rank), _expanded(self.target, rank)

    def labels_for(self, name: str, port: OutPort) -> tuple[Labels, Labels]:
        source, target = self.labels(port.rank)
        if not len(source) == len(target) == port.rank:
            cause = f"--layout '{self.text}' does not fit '{name}', which is {port.type}"
            raise UsageError(cause, f"Give a letter or '?' for each of its {port.rank} axes.")
        return source, target


def parse_layout(text: str) -> Layout:
    layouts = [_parse_side(side, text) for side in text.split("->")]
    if len(layouts) > 2:
        raise UsageError(f"--layout '{text}' has more than one arrow", _EXAMPLE)
    source, target = layouts[0], layouts[-1]
    if {*source} - {"?", _REST} != {*target} - {"?", _REST}:
        raise UsageError(f"the two sides of --layout '{text}' name different axes", _EXAMPLE)
    return Layout(text, source, target)


def _parse_side(side: str, text: str) -> Labels:
    side = side.strip().lower()
    if side.startswith("[") and side.endswith("]"):
        labels = [label.strip() for label in side[1:-1].split(",")]
    else:
        labels = re.findall(r"\.\.\.|.", side)
    if not labels or not all(re.fullmatch(r"\.\.\.|\?|[a-z]\w*", label) for label in labels):
        raise UsageError(f"--layout '{text}' is not a layout", _EXAMPLE)
    for label in labels:
        if label != "?" and labels.count(label) > 1:
            raise UsageError(f"--layout '{text}' has '{label}' twice", _EXAMPLE)
    return tuple(labels)


def _expanded(labels: Labels, rank: int) -> Labels:
    listed = list(labels)
    if _REST in listed:
        at = listed.index(_REST)
        listed[at : at + 1] = ["?"] * (rank - len(labels) + 1)
    numbers = iter(range(len(listed)))
    return tuple(f"?{next(numbers)}" if label == "?" else label for label in listed)
