"""How an option that changes a model's interface lets verification compare it with its source."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from graphport._graph.graph import Graph
from graphport._graph.types import Array
from graphport._reading.input_specs import InputSpec

if TYPE_CHECKING:
    from graphport._plugins.context import Context

Feeds = dict[str, Array]


class Adapter:
    """Does in NumPy what an option's passes build into the model, without using their nodes."""

    def __init__(
        self, source: Callable[[], Graph], converted: Callable[[], Graph], context: "Context"
    ) -> None:
        self._load_source, self._load_converted, self.context = source, converted, context

    @cached_property
    def source(self) -> Graph:
        """The model as it loads without any option that has an adapter."""
        return self._load_source()

    @cached_property
    def converted(self) -> Graph:
        """The model as it loads with all options."""
        return self._load_converted()

    def run(self, feeds: Feeds, run_source: Callable[[Feeds], Feeds]) -> Feeds:
        """What the converted model should give. Pass on the inner tensors that the source gives."""
        return run_source(feeds)

    def reset(self) -> None:
        """Forget what earlier runs left, because the next is a first call."""

    def seeded_inputs(self, feeds: Feeds) -> Feeds:
        """Move seeded inputs, whose values are near 1, to the range that the option expects."""
        return feeds

    def calls_in_a_row(self, calls: list[Feeds]) -> list[Feeds]:
        """Fit inputs that each suit a first call to the state that the earlier ones leave."""
        return calls

    def source_interface(
        self, inputs: list[InputSpec], outputs: list[str]
    ) -> tuple[list[InputSpec], list[str]]:
        """The `--input` and `--output` that, with the option, give a converted file these."""
        return inputs, outputs
