"""The typed keywords of the library functions, from the options that the bundled plugins declare.

Run this file to rewrite the stub. An option that ends up as `object` there wants an `annotation`.
"""

import inspect
import json
import re
import textwrap
from pathlib import Path
from typing import Literal, get_args, get_origin

import graphport

STUB = Path(__file__).parents[2] / "core/graphport/_conversion/keywords.pyi"
_HEAD = """\
# Written by `make docs`, from the options of the bundled plugins. No program runs this file.
# ruff: noqa
# fmt: off

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, SupportsFloat, SupportsIndex, TypeAlias, TypedDict

from numpy.typing import ArrayLike

from graphport._graph.types import Array, TensorType
from graphport._reading.input_specs import InputSpec
from graphport.dims import Symbol

File: TypeAlias = str | PathLike[str]
InputType: TypeAlias = Sequence[SupportsIndex | str | Symbol | None] | Array | TensorType | None
"""
_CLASSES = {
    None: "_AnyStage(TypedDict",
    "load": "LoadOptions(_AnyStage",
    "optimize": "OptimizeOptions(_AnyStage",
    "save": "SaveOptions(_AnyStage",
    "convert": "ConvertOptions(LoadOptions, OptimizeOptions, SaveOptions",
}
_PLAIN = {int: "SupportsIndex", float: "SupportsFloat", str: "str", Path: "File"}


def _spelled(hint):
    """A number, text or path is given as what it is parsed to. None for anything else."""
    if get_origin(hint) is Literal:
        return f"Literal[{json.dumps(get_args(hint))[1:-1]}]"
    if type(None) not in get_args(hint) and get_origin(hint) and "Union" in str(get_origin(hint)):
        parts = list(map(_spelled, get_args(hint)))
        return " | ".join(parts) if all(parts) else None
    return _PLAIN.get(hint)


def keyword_type(option):
    if option.annotation or not option.metavar:
        return option.annotation or "bool"
    parsed = option.parse
    if inspect.isfunction(parsed):
        parsed = inspect.get_annotations(parsed, eval_str=True).get("return")
    if re.match("FILE|FOLDER", option.metavar):
        parsed = Path
    one = _spelled(parsed) or ("SupportsIndex" if option.metavar == "N" else None)
    if not one or type(option).value_of is not graphport.Option.value_of:
        return "object"
    return f"{one} | Iterable[{one}]" if option.repeatable else one


def bundled_options():
    plugins = graphport.Context().plugins
    ours = {"core", *(path.name for path in STUB.parents[3].glob("plugins/*"))}
    return [
        o
        for name, o in plugins.options.items()
        if plugins.owners["graphport_options", name] in ours
    ]


def text():
    lines, options = [_HEAD], sorted(bundled_options(), key=lambda option: option.name)
    for stage, head in _CLASSES.items():
        body = []
        for option in (option for option in options if option.stage == stage):
            body.append(f"{option.name}: {keyword_type(option)} | None")
            body += textwrap.wrap(f'"""{json.dumps(option.help)[1:-1]}"""', 96)
        lines += [f"class {head}, total=False):", *(f"    {line}" for line in body or ["..."]), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    STUB.write_text(text(), encoding="utf-8")
