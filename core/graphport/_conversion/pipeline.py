"""Running the passes of a phase, with clean-up between them."""

import time
from collections.abc import Sequence

from graphport._errors import Error, PluginError, file_of, summarize
from graphport._graph.graph import Graph
from graphport._graph.stated_shapes import StatedShapes
from graphport._passes.passes import CLEANUP, Pass, Phase
from graphport._plugins.context import Context
from graphport._plugins.report import PassRun

MAX_ROUNDS = 20
MAX_BACK_ROUNDS = 100


class Pipeline:
    """Runs passes on one graph."""

    def __init__(self, graph: Graph, context: Context, *, is_clean: bool = False) -> None:
        self._graph = graph
        self._context = context
        self._counts = graph.operator_counts()
        self._order = context.plugins.pass_order
        context._require_plugins()
        self._cleanup = [item for group in self._order for item in group if item.group == CLEANUP]
        # For each pass, the graph's edit count when it last found nothing to do.
        self._unchanged_at = {item.name: graph.edits for item in self._cleanup if is_clean}

    def run(self, phase: Phase) -> None:
        graph = self._graph
        graph._refresh()
        graph._stated = None
        self._run_phase(phase)
        graph._stated = StatedShapes(graph.inputs, graph.outputs)

    def _run_phase(self, phase: Phase) -> None:
        cleaning = False
        for passes in self._order:
            first = passes[0]
            if first.group == CLEANUP:
                cleaning = True
                self._to_fixed_point(self._cleanup, cleaning=False)
            elif first.phase != phase:
                continue
            elif first.group:
                self._to_fixed_point(passes, cleaning)
            elif self._run_pass(first) and cleaning:
                self._to_fixed_point(self._cleanup, cleaning=False)

    def _to_fixed_point(self, passes: Sequence[Pass], cleaning: bool) -> None:
        # Half an optimization is harmless. Half a lowering may compute wrongly on its runtime.
        required = any(item.phase == "back" and item.group != CLEANUP for item in passes)
        rounds = MAX_BACK_ROUNDS if required else MAX_ROUNDS
        for _ in range(rounds):
            changing = [item.name for item in passes if self._run_pass(item)]
            if not changing:
                return
            if cleaning:
                self._to_fixed_point(self._cleanup, cleaning=False)
        if required:
            raise PluginError(
                f"{', '.join(changing)} still changed the graph after {rounds} rounds",
                "Report this to the authors of the plugin, which 'graphport passes' names.",
            )
        self._context.warn(
            f"stopped repeating {', '.join(changing)} after {rounds} rounds, "
            "so the model may keep nodes that it does not need"
        )

    def _run_pass(self, item: Pass) -> bool:
        unchanged = self._unchanged_at.get(item.name) == self._graph.edits
        return not unchanged and self._context.is_enabled(item) and self.apply(item)

    def apply(self, item: Pass) -> bool:
        """Run one pass if its condition holds, and tell whether it changed the graph."""
        graph, context = self._graph, self._context
        edits = graph.edits
        started = time.perf_counter()
        try:
            if item.graph_condition and not item.graph_condition(graph, context):
                return False
            context.progress(item.name)
            self._apply(item, graph)
        except Error as error:
            error.details += (f"in the pass '{item.name}'",)
            raise
        except MemoryError:
            raise
        except Exception as error:
            raise PluginError(
                f"the pass '{item.name}' failed: {summarize(error, file_of(item.run))}",
                f"Try --disable {item.name}, and report this to the plugin's authors.",
            ) from error
        changed = graph.edits != edits
        if not changed:
            self._unchanged_at[item.name] = edits
        seconds = time.perf_counter() - started
        run = PassRun(item.name, changed, seconds, self._recount() if changed else {})
        context.pass_runs.append(run)
        context.plugins.notify("graphport_after_pass", graph=graph, run=run, context=context)
        return changed

    def _recount(self) -> dict[str, int]:
        old, new = self._counts, self._graph.operator_counts()
        self._counts = new
        return {name: new[name] - old[name] for name in sorted(old | new) if new[name] != old[name]}

    def _apply(self, item: Pass, graph: Graph) -> None:
        if item.nested:
            for node in graph.owners():
                for body in node.op.bodies.values():
                    edits = body.edits
                    self._apply(item, body)
                    if body.edits != edits:
                        graph._edited(node, stale=True)
            graph.infer()
        item.run(graph, self._context)
        graph.infer()
