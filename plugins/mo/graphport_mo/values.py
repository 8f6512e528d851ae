"""Reading the values of mo's flags, given as text or as the objects that its function takes."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphport import UsageError
from graphport_mo import syntax
from graphport_mo.request import is_given

T = TypeVar("T")
Named = list[tuple[str, T]]
"""Values by the names that the user gave. With an empty name, the position tells the input."""

_SIZE = re.compile(r"\?|-1|[0-9]+|[0-9]*\.\.[0-9]*")
_AXES = {"batch": "n", "channels": "c", "depth": "d", "height": "h", "width": "w"}


class InputCutInfo(NamedTuple):
    """An input: its name and, where they are not None, its shape, type and frozen value."""

    name: str | None = None
    shape: Any = None
    type: Any = None
    value: Any = None


class LayoutMap(NamedTuple):
    """A tensor's layout in the source model, and the one that it is to have."""

    source_layout: Any = None
    target_layout: Any = None


@dataclass(frozen=True)
class Input:
    name: str
    shape: str = ""
    """Like `[1,3]`, and the type like `{f32}`, as Graphport's --input has them."""
    type: str = ""
    value: Any = None


def inputs(given: Any) -> list[Input]:
    if not is_given(given):
        return []
    if isinstance(given, str):
        return [_input_text(item) for item in syntax.filled_items(given, "--input")]
    if isinstance(given, list) and not _is_shape(given):
        return [found for item in given for found in inputs(item)]
    info = given if hasattr(given, "_fields") else _cut_info(given)
    size = "" if info.shape is None else _shape(info.shape, "--input")
    return [Input(info.name or "", size, _type(info.type), info.value)]


def _input_text(item: str) -> Input:
    name, value = syntax.arrow(item, "--input")
    name, dtype = syntax.suffix(name, "{")
    name, sizes = syntax.suffix(name, "[")
    if dtype is None:
        name, dtype = syntax.suffix(name, "{")
    size = "" if sizes is None else _shape(f"[{sizes}]", "--input")
    return Input(name, size, _type(dtype), value)


def _cut_info(given: Any) -> InputCutInfo:
    """A tuple holds a name, a shape and a type, in any order and each optional."""
    parts = given if isinstance(given, tuple) and not _is_shape(given) else (given,)
    kinds = ["name" if isinstance(p, str) else "shape" if _is_shape(p) else "type" for p in parts]
    if len(set(kinds)) < len(kinds):
        raise UsageError(f"--input cannot take {given!r}", "Give a list, with a tuple for each.")
    return InputCutInfo(**dict(zip(kinds, parts, strict=True)))


def _is_shape(given: Any) -> bool:
    """OpenVINO's classes are known by name, so that it need not be imported."""
    if isinstance(given, list | tuple | np.ndarray):
        return all(isinstance(n, int | np.integer) or _is_a(n, "Dimension") for n in given)
    return _is_a(given, "Shape", "PartialShape")


def _is_a(value: object, *names: str) -> bool:
    return type(value).__name__ in names


def _type(given: Any) -> str:
    if given is None:
        return ""
    if _is_a(given, "Type"):
        given = given.get_type_name()
    try:
        return f"{{{given if isinstance(given, str) else np.dtype(given).name}}}"
    except (TypeError, ValueError):
        cause = f"in --input, {given!r} is not a name, a shape or a type"
        raise UsageError(cause, "Give a tuple like ('x', [1, 3], np.float32).") from None


def shapes(given: Any) -> list[str]:
    if not is_given(given):
        return []
    if isinstance(given, str):
        given = syntax.filled_items(given, "--input_shape")
    several = isinstance(given, list | tuple) and not _is_shape(given)
    return [_shape(item, "--input_shape") for item in (given if several else [given])]


def _shape(given: Any, flag: str) -> str:
    sizes = None
    if isinstance(given, str):
        before, inner = syntax.suffix(given.strip(), "[(")
        sizes = None if before or inner is None else syntax.words(inner)
    elif isinstance(given, Iterable):
        sizes = [str(size) for size in given]
    if sizes is None or not all(map(_SIZE.fullmatch, sizes)):
        raise UsageError(f"in {flag}, {given!r} is not a shape", "Write it like [1,3,?,32..512].")
    return f"[{','.join(sizes)}]"


def outputs(given: Any) -> list[str]:
    if not is_given(given):
        return []
    if isinstance(given, Mapping | bytes) or not isinstance(given, Iterable):
        raise UsageError(f"--output cannot take {given!r}", "Give a list of names.")
    return syntax.filled_items(given, "--output") if isinstance(given, str) else [*map(str, given)]


def frozen(text: str | None) -> Named[str]:
    flag, found = "--freeze_placeholder_with_value", []
    for item in syntax.filled_items(text, flag) if text else ():
        name, value = syntax.arrow(item, flag)
        if not name or not value:
            raise UsageError(f"{flag} cannot take '{item}'", "Write it like 'training->False'.")
        found.append((name, value))
    return found


def channel_values(given: Any, flag: str) -> Named[list[float]]:
    if not is_given(given):
        return []
    if isinstance(given, str):
        return [_channel_text(item, flag) for item in syntax.filled_items(given, flag)]
    if isinstance(given, Mapping):
        return [(name, numbers(values, flag)) for name, values in given.items()]
    several = isinstance(given, list | tuple) and isinstance(given[0], Iterable)
    return [("", numbers(values, flag)) for values in (given if several else [given])]


def _channel_text(item: str, flag: str) -> tuple[str, list[float]]:
    name, inner = syntax.suffix(item, "[(")
    if not inner:
        remedy = "Write it like [123.7,116.3,103.5], or like left[1,2,3],right[4,5,6]."
        raise UsageError(f"in {flag}, '{item}' has no values in brackets", remedy)
    return name, numbers(syntax.words(inner), flag)


def numbers(given: Any, flag: str) -> list[float]:
    try:
        found = [float(number) for number in np.atleast_1d(given)]
    except (TypeError, ValueError):
        found = []
    if not found or not all(map(math.isfinite, found)):
        raise UsageError(f"{flag} cannot take {given!r}", "Give numbers, with a decimal point.")
    return found


def layouts(given: Any, flag: str) -> Named[str]:
    """An empty layout skips an input."""
    if not is_given(given):
        return []
    if isinstance(given, str):
        return [_layout_text(item, flag) for item in syntax.items(given, flag)]
    if isinstance(given, Mapping):
        return [(name, _layout(value)) for name, value in given.items()]
    return [("", _layout(value)) for value in (given if isinstance(given, list) else [given])]


def _layout_text(item: str, flag: str) -> tuple[str, str]:
    """`nchw`, `name(nchw)` or `name[n,c,h,w]`, each perhaps with an arrow and a second layout."""
    name, inner = syntax.suffix(item, "(")
    if inner is None:
        source, _ = syntax.arrow(item, flag)
        name = source.partition("[")[0].strip() if "[" in source else ""
        inner = item.removeprefix(name).strip()
    return name, _layout(inner)


def _layout(given: Any) -> str:
    sides = given if isinstance(given, tuple) else [given]
    text = "->".join(str(side) for side in sides if side is not None)
    return re.sub(r"\w+", lambda word: _AXES.get(word[0].lower(), word[0]), text)
