"""Writes docs/standard-operators.md from the operators' classes. Run this file to rewrite it."""

import ast
import inspect
import re
import sys
import textwrap
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import graphport
import graphport_ops as ops

PAGE = Path(__file__).parents[2] / "docs" / "standard-operators.md"
INTRODUCTION = """\
# Standard operators

Every frontend builds these, and every writer takes them or their decompositions. Each is a class of
`graphport_ops`, and its attributes are keywords: `ops.Gather(axis=1)`. An attribute with no default
is required. The core adds `Parameter`, `Constant` and `Result`.

This page is generated from the classes by `make docs`.
"""


def declared_attributes(kind):
    """By name: the annotation, the default and the docstring, as the class's source has them."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    return {
        item.target.id: (
            ast.unparse(item.annotation),
            ast.unparse(item.value) if item.value else "",
            after.value.value if isinstance(after, ast.Expr) else "",
        )
        for item, after in pairwise([*body, None])
        if isinstance(item, ast.AnnAssign) and "ClassVar" not in ast.unparse(item.annotation)
    }


def description(kind):
    """The docstring of the class, or what its nearest base says beyond being one."""
    bases = kind.__mro__[: kind.__mro__.index(graphport.Op)]
    text = inspect.cleandoc(next((base.__doc__ for base in bases if base.__doc__), ""))
    return re.sub(r"^Base of [^.]*\.\s*", "", text)


def attribute_table(kind):
    attributes = {}
    for base in reversed(kind.__mro__[: kind.__mro__.index(graphport.Op)]):
        attributes |= declared_attributes(base)
    rows = [
        [f"`{name}`", f"`{annotation}`", default and f"`{default}`", " ".join(meaning.split())]
        for name, (annotation, default, meaning) in attributes.items()
    ]
    header = [["Attribute", "Type", "Default", "Meaning"], ["---"] * 4] * bool(rows)
    cells = ([cell.replace("|", "\\|") for cell in row] for row in header + rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def family_section(module, kinds):
    """Operators that differ only in their names share an entry."""
    title = module.rpartition(".")[2].replace("_", " ")
    yield f"## {title.capitalize().replace('Roi', 'ROI')}"
    yield inspect.getdoc(sys.modules[module])
    entries = defaultdict(list)
    for kind in kinds:
        entries[description(kind), attribute_table(kind)].append(kind.__name__)
    for parts, names in entries.items():
        yield f"### {', '.join(names)}"
        yield from filter(None, parts)


def text():
    families = defaultdict(list)
    for name, kind in sorted(graphport.Context().plugins.operators.items()):
        if kind.__module__.startswith(ops.__name__) and getattr(ops, name, None) is kind:
            families[kind.__module__].append(kind)
    sections = (part for item in sorted(families.items()) for part in family_section(*item))
    return "\n".join([INTRODUCTION, "\n\n".join(sections)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
