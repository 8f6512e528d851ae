"""What blame found, and its text."""

from dataclasses import dataclass, field
from pathlib import Path

TRIED = "(tried: verification then passes)"


@dataclass(frozen=True)
class Step:
    """One step of a conversion."""

    kind: str
    """One of extractor, pass, lowering, writer, runtime and precision, or else the name of an
    option with `half_precision`."""
    name: str
    """The source operator, the pass, the target, the runtime or the precision."""
    plugin: str = ""
    flag: str = ""
    """That option's."""

    def __str__(self) -> str:
        what = {
            "extractor": f"the extractor for {self.name or 'one of the nodes'}",
            "pass": f"the pass '{self.name}'",
            "lowering": f"the writer's lowering pass '{self.name}'",
            "writer": f"the writer '{self.name}'",
            "runtime": f"the runtime, {self.name}",
            "precision": f"computing in {self.name}",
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
    inside: str = ""
    """For a node of a nested graph: in which branch or iteration of which node."""
    reason: str = ""
    """What shows that the writer, the runtime or the precision is at fault."""
    doubt: str = ""
    """Why there are several steps."""
    symptom: str = "is the first whose value differs"
    barriers: list[int] = field(default_factory=list)
    """Where --mend has put them, as positions among `mending.ports_of` the written graph."""

    @property
    def headline(self) -> str:
        if not self.node:
            return (
                "the runtime needed Barriers" if self.barriers else "no single node could be found"
            )
        symptom = "was the first whose value differed" if self.barriers else self.symptom
        return f"node '{self.node}' ({self.operator}) {symptom}"

    @property
    def title(self) -> str:
        return "Mended" if self.barriers else "Blame"

    @property
    def facts(self) -> list[tuple[str, str]]:
        facts = [
            ("inside", self.inside),
            ("tensor", self.tensor and f"'{self.tensor}': {self.difference}"),
            *(("or" if index else "step", str(step)) for index, step in enumerate(self.steps)),
            ("why", self.reason),
            ("remedy", self.remedy),
            *(("note", note) for note in (self.doubt, *self.notes)),
        ]
        return [(label, text) for label, text in facts if text]

    def lines(self) -> list[str]:
        facts = (f"  {label:6}  {text}" for label, text in self.facts)
        return [f"{self.title}: {self.headline}", *facts]
