"""How much of a model the trials reached."""

from dataclasses import dataclass, field

from graphport import Node


def source_name(node: Node) -> str:
    return node.origin[0] if node.origin else node.name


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
    unwatched_branches: list[Branch] = field(default_factory=list)
    """Those of which it is not known whether a trial reached them."""
    unwatched_nodes: int = 0
    """How many nodes those have."""

    def lines(self) -> list[str]:
        branches = [*self.unreached_branches, *self.unwatched_branches]
        counts = (
            (self.nodes, len(self.unreached_nodes) + self.unwatched_nodes, "nodes"),
            (self.branches, len(branches), "branches"),
            (self.sides, len(self.unreached_sides), "watched sides of clips and comparisons"),
        )
        parts = [f"{n - left:,} of {n:,} {what}" for n, left, what in counts if n]
        lists = (
            ("covered ", parts),
            ("not reached: ", list(map(str, self.unreached_branches))),
            ("not reached: the node(s) ", [f"'{name}'" for name in self.unreached_nodes]),
            ("not reached: ", self.unreached_sides),
            ("perhaps not reached: ", list(map(str, self.unwatched_branches))),
        )
        return [f"{prefix}{_some(items)}" for prefix, items in lists if items]


def _some(items: list[str], shown: int = 4) -> str:
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return f"{', '.join(items[:shown])}{more}"
