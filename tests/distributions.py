"""What each plugin's distribution repeats of the root's: the version and the licence.

A source distribution cannot reach outside its folder, so both are copies. Run this file to renew
them from `graphport.__version__` and LICENSE.
"""

import re
from pathlib import Path

from graphport import __version__

ROOT = Path(__file__).parents[1]
PLUGINS = sorted(path.parent for path in ROOT.glob("plugins/*/pyproject.toml"))
_STATED = re.compile(r'(^version = "|"graphport[a-z-]*==)[^"]*', re.M)


def files():
    """What each of those files should hold."""
    for folder in PLUGINS:
        project = (folder / "pyproject.toml").read_text(encoding="utf-8")
        yield folder / "pyproject.toml", _STATED.sub(rf"\g<1>{__version__}", project)
        yield folder / "LICENSE", (ROOT / "LICENSE").read_text(encoding="utf-8")


def stale():
    return {p: text for p, text in files() if not p.exists() or p.read_text("utf-8") != text}


if __name__ == "__main__":
    for path, text in stale().items():
        path.write_text(text, encoding="utf-8")
