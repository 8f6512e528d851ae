"""`graphport plugins`, `passes` and `ops`: what is installed."""

from collections import Counter
from typing import Any

import click

from graphport._errors import UsageError
from graphport._passes.passes import first_line
from graphport._reading.extractors import Extractor
from graphport.cli.command import Command, current_registry, working
from graphport.cli.printing import echo_table


@click.command(cls=Command)
def plugins() -> None:
    """List the installed plugins and what each provides."""
    registry = current_registry()
    by_name = {
        "frontend": registry.frontends,
        "writer": registry.writers,
        "runner": registry.runners,
    }
    counted = {"operators": registry.operators, "passes": registry.passes}
    provides: dict[str, list[str]] = {name: [] for name in registry.plugins}
    for kind, names in by_name.items():
        for name in names:
            provides[registry.owners[f"graphport_{kind}s", name]].append(f"{name} {kind}")
    totals: Counter[tuple[str, str]] = Counter()
    for kind, items in counted.items():
        totals.update((registry.owners[f"graphport_{kind}", name], kind) for name in items)
    for frontend in registry.frontends:
        for versions in registry.extractors(frontend).values():
            owners = set(map(registry.owner, versions))
            totals.update((owner, f"{frontend} operators") for owner in owners)
    for (owner, kind), total in totals.items():
        provides.setdefault(owner, []).append(f"{kind}: {total}")
    for option in registry.options.values():
        owner = registry.owners["graphport_options", option.name]
        provides.setdefault(owner, []).append(option.spelling)
    rows = [
        (
            name,
            info.distribution,
            f"FAILED: {info.failure}" if info.failure else ", ".join(provides[name]),
        )
        for name, info in registry.plugins.items()
    ]
    echo_table(("plugin", "distribution", "provides"), rows)


@click.command(cls=Command)
def passes(**options: Any) -> None:
    """List the passes in the order in which they run."""
    rows = []
    with working(options) as context:
        for item in (item for group in context.plugins.pass_order for item in group):
            state = "conditional" if item.graph_condition else "on"
            state = state if context.is_enabled(item) else "off"
            owner = context.plugins.owners["graphport_passes", item.name]
            rows.append((item.phase, item.name, item.group, state, owner, item.summary))
    echo_table(("phase", "pass", "group", "state", "plugin", "what it does"), rows)


@click.command(cls=Command)
@click.argument("only", metavar="[FORMAT]", required=False)
def ops(only: str | None) -> None:
    """List the operators that each frontend reads, then Graphport's own (FORMAT 'graphport')."""
    rows = []
    with working({}) as context:
        registry = context.plugins
        formats = [*registry.frontends, "graphport"]
        if only and only.lower() not in formats:
            raise UsageError(f"there is no format '{only}'", f"Installed: {', '.join(formats)}.")
        for format in [only.lower()] if only else formats:
            if format in registry.frontends:
                listed = {name: _versions(e) for name, e in registry.extractors(format).items()}
            else:
                listed = {name: first_line(op.__doc__) for name, op in registry.operators.items()}
            rows += [(format, name, note) for name, note in sorted(listed.items())]
    echo_table(("format", "operator", "notes"), rows)


def _versions(extractors: list[Extractor]) -> str:
    first = min(item.since for item in extractors)
    last = max(extractors, key=lambda item: item.since).until
    if last is not None:
        return f"versions {first} to {last}"
    return f"from version {first}" if first > 1 else ""
