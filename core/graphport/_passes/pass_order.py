"""Deciding the order of passes from what each declares, never from how they were found."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from graphport._errors import PluginError
from graphport._graph.topological_sort import Cycle, dependencies_first
from graphport._passes.passes import CLEANUP, PHASES, IfPresent, Pass, Phase

_REMEDY = "Correct run_before or run_after in the plugin that declares it."


@dataclass(frozen=True)
class Step:
    """A pass on its own, or the passes of a group in their order."""

    passes: tuple[Pass, ...]

    @property
    def group(self) -> str:
        return self.passes[0].group

    @property
    def phase(self) -> Phase:
        return self.passes[0].phase


def resolve_order(declared: Iterable[Pass]) -> list[Step]:
    """Sort by phase, then by constraints, then by name. A group takes one place in the order."""
    passes = {item.name: item for item in sorted(declared, key=lambda item: item.name)}
    needs = _constraints(passes)
    units = {name: f"group {p.group}" if p.group else name for name, p in passes.items()}
    members: dict[str, list[Pass]] = {}
    unit_needs: dict[str, set[str]] = {unit: set() for unit in units.values()}
    for name in _sorted(needs, lambda name: (name,)):
        members.setdefault(units[name], []).append(passes[name])
        unit_needs[units[name]] |= {units[other] for other in needs[name]} - {units[name]}
    for unit, listed in members.items():
        if len({item.phase for item in listed}) > 1:
            names = ", ".join(f"{item.name} ({item.phase})" for item in listed)
            raise PluginError(f"{unit} spans phases: {names}", "Give its passes one phase.")

    # Clean-up goes as early as it may, so that other passes see a tidy graph.
    cleanup = [unit for unit in members if members[unit][0].group == CLEANUP]
    early = set(_checked(cleanup, unit_needs))

    def priority(unit: str) -> tuple[int, bool, str]:
        first = members[unit][0]
        return PHASES.index(first.phase), unit not in early, first.group or unit

    return [Step(tuple(members[unit])) for unit in _sorted(unit_needs, priority)]


def _constraints(passes: dict[str, Pass]) -> dict[str, set[str]]:
    """For each pass, those that must run before it."""
    needs: dict[str, set[str]] = {name: set() for name in passes}
    for name, item in passes.items():
        if item.phase not in PHASES:
            cause = f"pass '{name}' has the unknown phase '{item.phase}'"
            raise PluginError(cause, f"Use one of {', '.join(PHASES)}.")
    for name, item in passes.items():
        pairs = [(other, other, name) for other in _names(item.run_after)]
        pairs += [(other, name, other) for other in _names(item.run_before)]
        for other, first, second in pairs:
            if other not in passes:
                if isinstance(other, IfPresent):
                    continue
                raise PluginError(
                    f"pass '{name}' is ordered against '{other}', which no plugin provides",
                    f"Install that plugin, correct the name, or write IfPresent('{other}').",
                )
            if PHASES.index(passes[first].phase) > PHASES.index(passes[second].phase):
                raise PluginError(
                    f"the {passes[first].phase} pass '{first}' cannot run before "
                    f"the {passes[second].phase} pass '{second}'",
                    _REMEDY,
                )
            needs[second].add(first)
    return needs


def _names(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def _checked(roots: Iterable[str], needs: dict[str, set[str]]) -> list[str]:
    try:
        return dependencies_first(roots, lambda name: sorted(needs[name]))
    except Cycle as cycle:
        cause = f"passes are ordered in a cycle: {' -> '.join(cycle.members)}"
        raise PluginError(cause, _REMEDY) from None


def _sorted(needs: dict[str, set[str]], priority: Callable[[str], tuple[object, ...]]) -> list[str]:
    _checked(needs, needs)
    waiting = {name: set(needed) for name, needed in needs.items()}
    ready: list[tuple[tuple[object, ...], str]] = []
    order: list[str] = []
    while waiting or ready:
        for name in [name for name, needed in waiting.items() if not needed]:
            heapq.heappush(ready, (priority(name), name))
            del waiting[name]
        order.append(heapq.heappop(ready)[1])
        for needed in waiting.values():
            needed.discard(order[-1])
    return order
