"""Applying the adapters of the options that change a model's interface."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from graphport import Adapter, Context, InputSpec, Option
from graphport_verify.inputs.values import Feeds


@dataclass
class Sample:
    """Inputs, and the values that the source's runtime gives its tensors for them."""

    feeds: Feeds
    values: Feeds


def given_options(context: Context) -> list[Option]:
    """Those whose value is not the default. It may still be false, as 0 is."""
    defaults = ((option, option.value_of(None)) for option in context.plugins.options.values())
    return [
        option
        for option, default in defaults
        if (value := context.options[option.name]) is not None
        and (default is None or value != default)
    ]


def without_adapters(context: Context) -> Context:
    adapted = (option for option in given_options(context) if option.adapter)
    return context.scratch(**{option.name: option.value_of(None) for option in adapted})


def _in_pass_order(context: Context) -> dict[Callable[..., Adapter], Option]:
    """Each adapter once, though options may share it."""
    position = {item.name: i for i, item in enumerate(chain(*context.plugins.pass_order))}
    options = given_options(context)
    options.sort(key=lambda option: [position.get(name, -1) for name in option.needs])
    return {option.adapter: option for option in options if option.adapter}


class Adaptation:
    """Gives the `plain` source the converted model's interface, which is `graph`'s."""

    def __init__(self, source: Path, context: Context) -> None:
        adapters = _in_pass_order(context)
        self.options = list(adapters.values())
        self.graph = context.scratch().load(source)
        self.plain = without_adapters(context).load(source) if adapters else self.graph
        self._adapters = [new(lambda: self.plain, lambda: self.graph, context) for new in adapters]

    def run(self, feeds: Feeds, run_source: Callable[[Feeds], Feeds]) -> list[Sample]:
        """The first call of the plain source, and then of the source with each further adapter."""
        samples: dict[int, Sample] = {}

        def call(count: int, given: Feeds) -> Feeds:
            copies = {name: np.array(array, order="C") for name, array in given.items()}
            if count:
                values = self._adapters[count - 1].run(copies, partial(call, count - 1))
            else:
                values = run_source(copies)
            samples.setdefault(count, Sample(given, values))
            return dict(values)

        call(len(self._adapters), feeds)
        return list(samples.values())

    def reset(self) -> None:
        for adapter in self._adapters:
            adapter.reset()

    def calls_in_a_row(self, calls: list[Feeds]) -> list[Feeds]:
        for adapter in self._adapters:
            calls = adapter.calls_in_a_row(calls)
        return calls

    def seeded_inputs(self, feeds: Feeds) -> Feeds:
        for adapter in self._adapters:
            feeds = adapter.seeded_inputs(feeds)
        return feeds


def source_interface(
    source: Path, inputs: list[InputSpec], outputs: list[str], context: Context
) -> tuple[list[InputSpec], list[str]]:
    """The `--input` and `--output` that, with the other options, give a converted file these."""
    for new in reversed(_in_pass_order(context)):
        cut = context.scratch(inputs=[InputSpec(spec.name) for spec in inputs], outputs=outputs)
        adapter = new(partial(without_adapters(cut).load, source), partial(cut.load, source), cut)
        inputs, outputs = adapter.source_interface(inputs, outputs)
    return inputs, outputs
