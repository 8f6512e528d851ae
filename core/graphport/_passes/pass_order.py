"""Deciding the order of passes from what each declares, never from how they were found."""

from collections.abc import Callable, Iterable

from graphport._errors import PluginError
from graphport._graph.topological_sort import topological_sort
from graphport._passes.passes import CLEANUP, PHASES, IfPresent, Pass

_REMEDY = "Correct run_before or run_after in the plugin that declares it."


def resolve_order(declared: Iterable[Pass]) -> list[list[Pass]]:
    """Sort by phase, then by constraints, then by name. Each list is a group, or a lone pass."""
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

    # Clean-up goes as early as it may, so that other passes see a clean graph.
    cleanup = [unit for unit in members if members[unit][0].group == CLEANUP]
    early = set(_with_predecessors(cleanup, unit_needs))

    def priority(unit: str) -> tuple[int, bool, str]:
        first = members[unit][0]
        return PHASES.index(first.phase), unit not in early, first.group or unit

    return [members[unit] for unit in _sorted(unit_needs, priority)]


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


def _with_predecessors(roots: Iterable[str], needs: dict[str, set[str]]) -> list[str]:
    return topological_sort(roots, lambda name: sorted(needs[name]), _cycle_error)


def _cycle_error(names: list[str]) -> PluginError:
    return PluginError(f"passes are ordered in a cycle: {' -> '.join(names)}", _REMEDY)


def _sorted(needs: dict[str, set[str]], priority: Callable[[str], tuple[object, ...]]) -> list[str]:
    """Of the names whose predecessors are placed, the one with the lowest priority comes next."""
    waiting = sorted(_with_predecessors(needs, needs), key=lambda name: (priority(name), name))
    order: dict[str, None] = {}
    while waiting:
        name = next(name for name in waiting if needs[name] <= order.keys())
        waiting.remove(name)
        order[name] = None
    return list(order)
