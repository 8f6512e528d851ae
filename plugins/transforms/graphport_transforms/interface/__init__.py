"""Changing what a model takes and gives. Each pass imports its work only when it is asked for."""

from collections.abc import Callable

from graphport import Context, Graph, IfPresent, Pass, deferred


def _given(*options: str) -> Callable[[Graph, Context], bool]:
    return lambda graph, context: any(context.options[name] for name in options)


freeze = Pass(
    "freeze",
    deferred(f"{__name__}.freezing:freeze_inputs"),
    phase="front",
    graph_condition=_given("freeze"),
    run_before=["batch", "dead-nodes"],
    nested=False,
    summary="With --freeze, replace inputs by constants.",
)

# Clean-up would fold the old batch into constants, and drop Reshapes that only suit it.
batch = Pass(
    "batch",
    deferred(f"{__name__}.batch_size:set_batch"),
    phase="front",
    graph_condition=_given("batch"),
    run_before=["dead-nodes"],
    nested=False,
    summary="With --batch, set the inputs' batch, and free it where constants fix it.",
)

preprocessing = Pass(
    "preprocessing",
    deferred(f"{__name__}.preprocess:add_preprocessing"),
    phase="front",
    graph_condition=_given("mean", "scale", "reverse_channels", "reverse_channels_of", "layout"),
    run_after=["batch", IfPresent("object-detection-ssd")],
    nested=False,
    summary="Add what --layout, --reverse-channels, --mean and --scale ask for.",
)
