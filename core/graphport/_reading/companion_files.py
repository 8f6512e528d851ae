"""Finding the other files that a model names, without leaving its folder."""

import os
from pathlib import Path

from graphport._errors import ModelError

OBJECT_FOLDER_SUFFIX = ".given-object"
"""Marks the temporary folder of a model that was given as an object, in any process."""
_STORE_MARKER = ".huggingface-shared-blobs"
_MAX_LINKS = 40


def companion_path(model: Path, location: str) -> Path:
    """The path of a file that a model names, which must lie in the model's folder.

    A link is followed if it stays in that folder, or in the folder that the model itself is
    linked into. The second is how Hugging Face's cache stores files.
    """
    if model.parent.suffix == OBJECT_FOLDER_SUFFIX:
        raise ModelError(
            f"the model refers to the file '{location}', but it was not given as a file",
            "Give the model's path, or load that data into the model first.",
        ).at(file=model)
    relative = Path(location)
    if location and "\0" not in location and not relative.anchor and ".." not in relative.parts:
        path = model.parent / relative
        target = _resolve(path)
        if target.is_relative_to(model.parent.resolve()):
            return path
        if target.parent == _resolve(model).parent and not _is_shared(target):
            return path
    raise ModelError(
        f"the model refers to '{location}', which is outside its folder",
        "Put that file beside the model, and have the model name it by a relative path.",
    ).at(file=model)


def _resolve(path: Path) -> Path:
    """Where links lead, short of a last one from a repository's blobs into the cache's store.

    That store holds the files of all repositories, so a path in it says nothing of the owner.
    """
    target = Path(os.path.realpath(path))
    for _ in range(_MAX_LINKS if _is_shared(target) else 0):
        folder = Path(os.path.realpath(path.parent))
        if not path.is_symlink():
            break
        if folder.name == "blobs" and folder.parent.parent / "blobs" == target.parent.parent:
            return folder / path.name
        path = folder / path.readlink()
    return target


def _is_shared(target: Path) -> bool:
    return os.path.isfile(target.parent.parent / _STORE_MARKER)
