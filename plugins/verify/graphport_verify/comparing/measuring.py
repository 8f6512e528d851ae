"""Measuring all the outputs of a call, each in the way that suits it."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from graphport import Context
from graphport_verify.comparing.channels import Channels
from graphport_verify.comparing.detections import measure_output
from graphport_verify.comparing.inexactness import from_options, inexactness
from graphport_verify.comparing.metrics import Difference, chosen, tolerance_for
from graphport_verify.comparing.rows import rearrangements, selections
from graphport_verify.inputs.values import Feeds
from graphport_verify.running.adaptation import Adaptation


class Gauge:
    def __init__(self, adaptation: Adaptation, examples: Iterable[Feeds], context: Context) -> None:
        """`examples` are outputs of the source, which show the scales of their channels."""
        graph, plain = adaptation.graph, adaptation.plain
        self.causes = {
            name: cause | from_options(context)
            for name, cause in zip(graph.output_types, inexactness(graph), strict=True)
        }
        self.tolerances = {n: chosen(tolerance_for(c), context) for n, c in self.causes.items()}
        self.selected = selections(graph)
        self._producers = {n.name: n.sources[0].node.op for n in (*graph.outputs, *plain.outputs)}
        self._constant = {n.name for n in graph.outputs if n.sources[0].constant is not None}
        self._channels = {name: Channels() for name in self.causes}
        for example in examples:
            for name, channels in self._channels.items():
                channels.add(example[name])

    def measure(
        self, got: Feeds, expected: Feeds, *, in_any_order: bool = False
    ) -> dict[str, Difference]:
        found = {name: self._measure(name, got, expected) for name in self.causes if name in got}
        for name in found.keys() & self.selected.keys():
            tolerance = self.tolerances[name]
            if not found[name].exceeds(tolerance):
                continue
            shared = {n: nodes for n, nodes in self.selected.items() if n in got}
            for table in rearrangements(
                name, got, expected, shared, tolerance, in_any_order=in_any_order
            ):
                anew = {other: self._measure(other, table, expected) for other in table}
                if not self.exceeding(anew):
                    found |= anew
                    break
        return found

    def exceeding(self, differences: Mapping[str, Difference]) -> list[str]:
        return [name for name, item in differences.items() if item.exceeds(self.tolerances[name])]

    def _measure(self, name: str, got: Feeds, expected: Feeds) -> Difference:
        tolerance, channels = self.tolerances[name], self._channels[name]
        found = measure_output(
            self._producers[name], got[name], expected[name], tolerance, channels
        )
        # Zeros prove nothing of a computation, but here there is none.
        return replace(found, conclusive=True) if name in self._constant else found
