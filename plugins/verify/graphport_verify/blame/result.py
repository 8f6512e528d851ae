"""What blame found, and its text."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Step:
    """One step of a conversion."""

    kind: str
    """One of extractor, pass, lowering and writer, or an option with `half_precision`."""
    name: str
    """The source operator, the pass or the target."""
    plugin: str = ""
    flag: str = ""
    """That option's."""

    def __str__(self) -> str:
        what = {
            "extractor": f"the extractor for {self.name or 'one of the nodes'}",
            "pass": f"the pass '{self.name}'",
            "lowering": f"the writer's lowering pass '{self.name}'",
            "writer": f"the writer '{self.name}'",
        }.get(self.kind, f"{self.kind}, in the pass '{self.name}'")
        return f"{what} (plugin {self.plugin})" if self.plugin else what


@dataclass
class Blame:
    node: str = ""
    """The name of the first source node whose value differs, if one was found."""
    operator: str = ""
    tensor: str = ""
    difference: str = ""
    steps: list[Step] = field(default_factory=list)
    """The step at fault, or several that cannot be told apart. None if no step reproduces it."""
    remedy: str = ""
    piece: Path | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def headline(self) -> str:
        if not self.node:
            return "no single node could be found"
        return f"node '{self.node}' ({self.operator}) is the first whose value differs"

    @property
    def facts(self) -> list[tuple[str, str]]:
        facts = [
            ("tensor", self.tensor and f"'{self.tensor}': {self.difference}"),
            *(("or" if index else "step", str(step)) for index, step in enumerate(self.steps)),
            ("remedy", self.remedy),
            *(("note", note) for note in self.notes),
        ]
        return [(label, text) for label, text in facts if text]

    def lines(self) -> list[str]:
        return [f"Blame: {self.headline}", *(f"  {label:6}  {text}" for label, text in self.facts)]
