"""Recognizing Caffe's two files, and finding each from the other."""

import re
from pathlib import Path

from graphport import Context, Error, ModelError, UsageError, companion_path

_NET_SUFFIXES = (".prototxt", ".prototxt.txt")
_WEIGHT_SUFFIXES = (".caffemodel",)
_LAYER = rb"(?m)^[ \t]*layers?\s{0,99}:?\s{0,99}\{"
_HEAD_BYTES = 1 << 14
_NAME_THEM = "Name the weights with --weights FILE."


def _stem(path: Path, suffixes: tuple[str, ...]) -> str | None:
    name = path.name.lower()
    return next((name.removesuffix(suffix) for suffix in suffixes if name.endswith(suffix)), None)


def is_caffe(path: Path) -> bool:
    if not path.is_file():
        return False
    if _stem(path, _NET_SUFFIXES + _WEIGHT_SUFFIXES) is not None:
        return True
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    return b"\0" not in head and b"top" in head and bool(re.search(_LAYER, head))


def find_prototxt(path: Path, context: Context) -> Path:
    """The network's description, given either file."""
    if _stem(path, _WEIGHT_SUFFIXES) is None:
        return path
    if context.options["weights"]:
        raise UsageError(
            "both the model and --weights name weights", "Give the prototxt as the model."
        )
    found = _partners(path, _WEIGHT_SUFFIXES, _NET_SUFFIXES)
    found = [other for other in found if "deploy" in other.name.lower()] or found
    if len(found) != 1:
        raise _no_partner("prototxt", found, f"Give the prototxt, and --weights '{path}'.")
    return companion_path(path, found[0].name)


def find_caffemodel(path: Path, context: Context) -> Path | Error:
    """The weights, given either file, or the error to raise if a layer turns out to need them."""
    given: Path | None = context.options["weights"]
    if given or _stem(path, _WEIGHT_SUFFIXES) is not None:
        return given or path
    found = _partners(path, _NET_SUFFIXES, _WEIGHT_SUFFIXES)
    if len(found) != 1:
        return _no_partner("caffemodel", found, _NAME_THEM)
    try:
        return companion_path(path, found[0].name)
    except ModelError:
        return ModelError(f"{found[0].name} is a link that leaves its folder", _NAME_THEM)


def _partners(path: Path, own: tuple[str, ...], other: tuple[str, ...]) -> list[Path]:
    """The file of the other kind that has the same name, or else all that have no namesake."""
    files = sorted(file for file in path.parent.iterdir() if not file.name.startswith("."))
    stems = {file: stem for file in files if (stem := _stem(file, other)) is not None}
    name = _stem(path, own) or path.stem.lower()
    taken = {_stem(file, own) for file in files}
    namesakes = [file for file, stem in stems.items() if stem == name]
    return namesakes or [file for file, stem in stems.items() if stem not in taken]


def _no_partner(kind: str, found: list[Path], remedy: str) -> Error:
    if not found:
        return ModelError(f"its folder has no {kind} that belongs to it", remedy)
    names = ", ".join(file.name for file in found[:6])
    return ModelError(
        f"its folder has {len(found)} files that could be its {kind}: {names}", remedy
    )
