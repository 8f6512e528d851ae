"""The options and passes of the old targets. Their code is imported only for those targets."""

from collections.abc import Iterator
from typing import Any

from graphport import (
    LOWERING,
    Context,
    Graph,
    Option,
    Pass,
    UsageError,
    deferred,
    patterns,
    replacement,
)

TARGETS = ("ir10", "ir7")
_RELOWERING = "old-ir-relowering"
_LATE = (
    ("old-ir-integers", "faults.integers:exact_integers", "keep integers exact, or stop the run"),
    ("old-ir-edges", "faults.edges:edges", "keep NaN, infinity and the tail of Sigmoid"),
    ("old-ir-rounding", "faults.rounding:rounding", "round as the source does before a jump"),
    ("old-ir-fusions", "faults.fusions:fusions", "keep apart what a runtime would fuse wrongly"),
    (_RELOWERING, "lowering:lower", "lower what the work-arounds have added"),
)


def _opset(given: Any) -> int:
    if str(given) not in ("1", "7"):
        raise ValueError(given)
    return int(given)


OPTIONS = [
    Option(
        "ir_opset",
        "With --to ir10: 1 for the runtimes of 2020, or 7 for 2021.4 (the default).",
        metavar="1|7",
        parse=_opset,
        stage="save",
    ),
    Option(
        "ir_cubic_area",
        "With --to ir7: write cubic and area resizing as Resample, which CPUs cannot run.",
        stage="save",
        needs=("interpolate-to-interp-or-resample",),
    ),
]


def _writes_old_ir(graph: Graph, context: Context) -> bool:
    return context.target in TARGETS


def _writes_ir7(graph: Graph, context: Context) -> bool:
    return context.target == "ir7"


_resizing = deferred("graphport_openvino.old.ir7.resizing:interp_or_resample")
_resizing.__doc__ = "Write resizing as IR 7's Interp or Resample, where that is exact."
_shape = deferred("graphport_openvino.old.ir7.shapes:shape")
_shape.__doc__ = "Write ShapeOf as IR 7's Shape."


def check_options(context: Context) -> None:
    for name, target in (("ir_opset", "ir10"), ("ir_cubic_area", "ir7")):
        if context.options[name] and context.target != target:
            flag = context.plugins.options[name].spelling
            raise UsageError(f"{flag} only applies to {target}", f"Add --to {target}, or drop it.")
    if context.target == "ir7" and context.options.get("verify"):
        raise UsageError(
            "--verify cannot run IR 7, which today's OpenVINO does not read",
            "Drop --verify. With --to ir10 --ir-opset 1, the same runtimes get a verified model.",
        )


def _late_passes() -> Iterator[Pass]:
    """These see the layers that will be written. What they add is lowered in turn."""
    previous = "old-ir-lowering"
    for name, function, summary in _LATE:
        yield Pass(
            name,
            deferred(f"graphport_openvino.old.{function}"),
            phase="back",
            group=name if name == _RELOWERING else "",
            graph_condition=_writes_old_ir,
            nested=False,
            run_after=[previous],
            summary=f"For IR 10 and IR 7, {summary}.",
        )
        previous = name


def _check(name: str, function: str, summary: str, *, before: str) -> Pass:
    run, text = deferred(f"graphport_openvino.old.{function}"), f"For IR 10 and IR 7, {summary}."
    return Pass(
        name,
        run,
        "back",
        graph_condition=_writes_old_ir,
        run_before=[before],
        nested=False,
        summary=text,
    )


def passes() -> list[Pass]:
    import graphport_ops as ops

    return [
        _check(
            "old-ir-state",
            "state:refuse_state",
            "refuse variables that the model updates",
            before="old-ir-shapes",
        ),
        _check(
            "old-ir-shapes",
            "reshaping:check_shapes",
            "refuse dynamic inputs, and reshapes that spoil a resize",
            before="old-ir-lowering",
        ),
        Pass(
            "old-ir-lowering",
            deferred("graphport_openvino.old.lowering:lower"),
            phase="back",
            group=LOWERING,
            graph_condition=_writes_old_ir,
            nested=False,
            summary="Rewrite nodes into forms that the runtimes of IR 10 or IR 7 compute rightly.",
        ),
        Pass(
            "old-ir-wide-inputs",
            deferred("graphport_openvino.old.faults.integers:wide_inputs"),
            phase="back",
            graph_condition=_writes_old_ir,
            nested=False,
            run_after=["old-ir-shapes"],
            run_before=["old-ir-lowering"],
            summary="For IR 10, take an i64 input as f32 if more than its low 32 bits matter.",
        ),
        *_late_passes(),
        replacement(
            "interpolate-to-interp-or-resample",
            patterns.op((ops.Interpolate, ops.AreaResize)),
            phase="back",
            group=LOWERING,
            graph_condition=_writes_ir7,
            nested=False,
            run_before=["old-ir-lowering", "shapeof-to-shape"],
        )(_resizing),
        replacement(
            "shapeof-to-shape",
            patterns.op(ops.ShapeOf),
            phase="back",
            graph_condition=_writes_ir7,
            nested=False,
            run_after=[_RELOWERING],
        )(_shape),
    ]
