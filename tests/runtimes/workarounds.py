"""The declared work-arounds, and the table of them in the docs. Run this file to rewrite that."""

from pathlib import Path

import graphport
from graphport_ops.workarounds import Workaround

PAGE = Path(__file__).parents[2] / "docs/runtimes.md"
TABLES = "<!-- `make docs` writes the rest of this page. -->\n"
WORKAROUNDS = sorted(
    (item for item in graphport.Context().plugins.passes.values() if isinstance(item, Workaround)),
    key=lambda item: item.name,
)


def tables():
    rows = {}
    for item in WORKAROUNDS:
        for defect in item.defects:
            cells = (defect.symptom, ", ".join(defect.seen_in), f"`{item.name}`")
            rows.setdefault(defect.runtime, []).append(f"| {' | '.join(cells)} |\n")
    return "".join(
        f"\n| {runtime} | Seen in | Pass |\n|---|---|---|\n{''.join(rows[runtime])}"
        for runtime in sorted(rows)
    )


def page():
    return PAGE.read_text(encoding="utf-8").partition(TABLES)[0] + TABLES + tables()


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
