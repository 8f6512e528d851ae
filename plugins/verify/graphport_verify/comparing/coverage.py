"""How much of a model the trials reached."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Branch:
    """A nested graph: one side of an If, or the body of a Loop."""

    node: str
    """The name of the node that owns it."""
    body: str
    """Its attribute: `then_body`, `else_body` or `body`."""

    def __str__(self) -> str:
        side = self.body.removesuffix("_body")
        return f"the {side if side == 'body' else f'{side} branch'} of '{self.node}'"


@dataclass
class Coverage:
    """Nodes are those of the source, by name, as in `Node.origin`. Constants do not count."""

    nodes: int = 0
    unreached_nodes: list[str] = field(default_factory=list)
    branches: int = 0
    unreached_branches: list[Branch] = field(default_factory=list)
    sides: int = 0
    """The outcomes of the clips and comparisons that were watched: two for each bound."""
    unreached_sides: list[str] = field(default_factory=list)
    """In words, such as "'clip' above 255"."""

    def lines(self) -> list[str]:
        counts = (
            (self.nodes, self.unreached_nodes, "nodes"),
            (self.branches, self.unreached_branches, "branches"),
            (self.sides, self.unreached_sides, "sides of clips and comparisons"),
        )
        parts = [f"{n - len(left):,} of {n:,} {what}" for n, left, what in counts if n]
        missed = (
            *map(str, self.unreached_branches),
            _some([f"'{name}'" for name in self.unreached_nodes], "the node(s) "),
            _some(self.unreached_sides),
        )
        covered = [f"covered {', '.join(parts)}"] if parts else []
        return [*covered, *(f"not reached: {text}" for text in missed if text)]


def _some(items: list[str], prefix: str = "", shown: int = 4) -> str:
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return f"{prefix}{', '.join(items[:shown])}{more}" if items else ""
