"""Plugins for tests."""

import textwrap
from types import SimpleNamespace

from graphport import hookimpl


def offering(name="test", **offers):
    """A plugin whose hook `graphport_KEY` returns each keyword's list."""
    hooks = {
        f"graphport_{key}": hookimpl(lambda items=items: items) for key, items in offers.items()
    }
    return _Plugin(__name__=name, **hooks)


class _Plugin(SimpleNamespace):
    __hash__ = object.__hash__


def install(folder, name, code):
    """Lay out an installed plugin in `folder`, to be put on PYTHONPATH."""
    (folder / f"{name}.py").write_text(textwrap.dedent(code))
    info = folder / f"{name}-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[graphport]\n{name} = {name}\n")
    return folder
