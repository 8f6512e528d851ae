"""Converting the source again, and keeping the graph after each step that changed it."""

import filecmp
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from graphport import Context, Error, Graph, PassRun, UnsupportedError, hookimpl
from graphport_verify.blame.result import Step
from graphport_verify.running.adaptation import given_options


@dataclass(frozen=True, eq=False)
class Snapshot:
    step: Step
    graph: Graph


class Replay:
    """Raises what a conversion raises. Its files go to a new folder in `folder`."""

    def __init__(self, source: Path, like: Path, target: str, folder: Path, context: Context):
        self.target = target
        self.snapshots: list[Snapshot] = []
        self.graph = Graph()
        """As it was written."""
        self._context = context.scratch()
        context.plugins.add(self)
        output = Path(mkdtemp(dir=folder), like.name)
        self.files = self._context.convert(source, output, target).files
        self.is_identical = all(
            (twin := like.with_name(file.name)).is_file() and filecmp.cmp(file, twin, False)
            for file in self.files
        )

    @hookimpl
    def graphport_after_pass(self, graph: Graph, run: PassRun, context: Context) -> None:
        if context is self._context:
            self.graph = graph
            if run.changed:
                self.snapshots.append(Snapshot(_step_of(run.name, context), graph.copy()))

    def write(self, graph: Graph) -> Path:
        """Write a lowered graph as the conversion's own was, to a new folder."""
        path = Path(mkdtemp(dir=self.files[0].parents[1]), self.files[0].name)
        writer = self._context.plugins.writers[self.target]
        for node in graph.walk():
            if reason := writer.objection(node, self._context):
                raise UnsupportedError(reason)
        writer.write(graph, path, self._context)
        return path


def _step_of(name: str, context: Context) -> Step:
    item = context.plugins.passes[name]
    plugin = context.plugins.owner(item)
    for option in given_options(context):
        if option.half_precision and name in option.needs:
            return Step(option.name, name, plugin, option.spelling)
    return Step("lowering" if item.phase == "back" else "pass", name, plugin)


def replay(source: Path, converted: Path, folder: Path, context: Context) -> Replay:
    """Where targets share a suffix, the one that gives the same bytes again is meant."""
    writers = [w for w in context.plugins.writers.values() if w.suffix == converted.suffix.lower()]
    targets = [writer.name for writer in sorted(writers, key=lambda writer: not writer.default)]
    replays, errors = [], [Error(f"no installed plugin writes {converted.suffix} files")]
    for target in [context.target] if context.target else targets:
        try:
            replays.append(Replay(source, converted, target, folder, context))
        except Error as error:
            errors.append(error)
        else:
            if replays[-1].is_identical:
                return replays[-1]
    if not replays:
        raise errors[:2][-1]
    return replays[0]
