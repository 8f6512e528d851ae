"""Replacements that rewrite what IR cannot say in one layer."""

from collections.abc import Callable

from graphport import LOWERING, Builder, Context, Graph, Match, Pass, Ports, patterns, replacement


def writes_ir11(graph: Graph, context: Context) -> bool:
    return context.target == "ir11"


def lowering(
    name: str, pattern: patterns.Pattern
) -> Callable[[Callable[[Builder, Match], Ports]], Pass]:
    return replacement(
        name,
        pattern,
        phase="back",
        group=LOWERING,
        graph_condition=writes_ir11,
        run_before=["decompose"],
    )
