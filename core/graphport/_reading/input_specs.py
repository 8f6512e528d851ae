"""The syntax of `--input`: NAME[1,3,?,32..512,batch]{f32}."""

import re
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from math import inf
from numbers import Integral
from typing import Any

from graphport._errors import UsageError
from graphport._graph.types import DType, Shape, TensorType
from graphport.dims import Dim, Symbol

_EXAMPLE = "Write it like 'NAME[1,3,?,32..512]{f32}', with one --input for each tensor."
_SIZE = "[0-9]{1,18}"


@dataclass(frozen=True)
class InputSpec:
    """A tensor to use as an input. Whatever is None stays as the model has it.

    A size may also be None, or text as in `--input`. The type may also be a name or NumPy's.
    """

    name: str
    shape: Shape | None = None
    dtype: DType | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise UsageError(f"{self.name!r} is not the name of an input", _EXAMPLE)
        if self.shape is not None:
            object.__setattr__(self, "shape", _shape(self.shape, self.name))
        if self.dtype is not None:
            name = getattr(self.dtype, "__name__", self.dtype)
            object.__setattr__(self, "dtype", parse_dtype(str(name)))


def specs_by_name(given: Mapping[str, Any]) -> list[InputSpec]:
    """From a mapping of names to shapes or types. None leaves both as the model has them."""
    return [
        InputSpec(name, item.shape, item.dtype)
        if isinstance(item, TensorType)
        else InputSpec(name, item)
        for name, item in given.items()
    ]


def parse_input(text: str | InputSpec) -> InputSpec:
    """Read from the end, because tensor names may contain anything."""
    if isinstance(text, InputSpec):
        return text
    name, shape, dtype = text.strip(), None, None
    for _ in range(2):
        if dtype is None and name.endswith("}") and "{" in name:
            name, _brace, inner = name[:-1].rpartition("{")
            dtype = parse_dtype(inner)
        elif shape is None and name.endswith("]") and "[" in name:
            name, _bracket, inner = name[:-1].rpartition("[")
            shape = tuple(_dim(part, text) for part in inner.split(",")) if inner.strip() else ()
        name = name.rstrip()
    if not name:
        raise UsageError(f"--input '{text}' does not name a tensor", _EXAMPLE)
    if name.count("[") != name.count("]") or name.count("{") != name.count("}"):
        raise UsageError(f"--input '{text}' has an unmatched bracket", _EXAMPLE)
    return InputSpec(name, shape, dtype)


def parse_dtype(text: str) -> DType:
    """An element type by our name for it or by NumPy's."""
    for dtype in DType:
        if text.strip().lower() in (dtype.name, dtype.value[0]):
            return dtype
    names = ", ".join(dtype.name for dtype in DType)
    raise UsageError(f"'{text}' is not an element type", f"Use one of {names}.")


def _shape(given: Any, name: str) -> Shape:
    if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping | Set):
        sizes = list(given)
        if all(map(_is_size, sizes)):
            return tuple(n if isinstance(n, Symbol) else _dim(str(n), name) for n in sizes)
    cause = f"the shape of '{name}' is {given!r}, not a list of sizes"
    raise UsageError(cause, "Write it like (1, 3, None).")


def _is_size(given: object) -> bool:
    return not isinstance(given, bool) and isinstance(given, Symbol | Integral | str | None)


def _dim(part: str, text: str) -> Dim:
    part = part.strip()
    if part in ("?", "-1", "None"):
        return Symbol()
    if re.fullmatch(_SIZE, part):
        return int(part)
    if part.isidentifier():
        return Symbol(part)
    if ends := re.fullmatch(rf"({_SIZE})?\s*\.\.\s*({_SIZE})?", part):
        lower, upper = int(ends[1] or 0), int(ends[2]) if ends[2] else inf
        if lower <= upper:
            return lower if lower == upper else Symbol("", lower, upper)
    raise UsageError(f"in --input '{text}', '{part}' is not a size, a range or '?'", _EXAMPLE)
