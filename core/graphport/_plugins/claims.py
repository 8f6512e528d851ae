"""Which plugin's item counts, where several offer one of the same name."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

from graphport._errors import PluginError


class Offer(NamedTuple):
    owner: str
    item: Any

    @property
    def name(self) -> str:
        return str(self.item.__name__ if isinstance(self.item, type) else self.item.name)


def settle(hook: str, offers: Iterable[Offer]) -> dict[str, Offer]:
    """The one offer of each name, or the one of them that overrides."""
    claims: dict[str, list[Offer]] = defaultdict(list)
    for offer in offers:
        claims[offer.name].append(offer)
    return {name: _winner(hook, name, claimants) for name, claimants in claims.items()}


def _winner(hook: str, name: str, claimants: list[Offer]) -> Offer:
    claimants = [o for o in claimants if getattr(o.item, "overrides", False)] or claimants
    if len(claimants) > 1:
        what = hook.removeprefix("graphport_").removesuffix("es" if "passes" in hook else "s")
        owners = " and ".join(sorted(f"'{offer.owner}'" for offer in claimants))
        raise PluginError(
            f"the {what} '{name}' is claimed by the plugins {owners}",
            "Uninstall one, or have exactly one declare overrides=True.",
        )
    return claimants[0]
