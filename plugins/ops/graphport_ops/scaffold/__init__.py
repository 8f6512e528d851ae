"""`graphport new-plugin`. It lives here because what it writes is built on these operators."""

import re
import shlex
from pathlib import Path
from string import Template

import click

from graphport import OutputError, UsageError
from graphport.cli import Command, echo, working

_FILES = {
    "pyproject.toml": "pyproject.toml.in",
    "README.md": "README.md.in",
    "$module.py": "plugin.py.in",
    "test_$module.py": "test_plugin.py.in",
}


@click.command("new-plugin", cls=Command)
@click.argument("folder", type=click.Path(path_type=Path))
def new_plugin(folder: Path) -> None:
    """Write an installable plugin into FOLDER: an extractor, a replacement and their tests."""
    words = re.findall("[a-z0-9]+", folder.resolve().name.lower())
    name = "-".join(words[1:] if words[:1] == ["graphport"] else words)
    with working({}) as context:
        if not name or name in context.plugins.plugins:
            cause = "is that of an installed plugin" if name else "has no letter from a to z"
            remedy = "The plugin is named after its folder, so choose another."
            raise UsageError(f"the name '{folder.resolve().name}' {cause}", remedy)
    fields = {"name": name, "module": f"graphport_{name.replace('-', '_')}"}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        files = {folder / Template(file).substitute(fields): t for file, t in _FILES.items()}
        if taken := next(filter(Path.exists, files), None):
            raise OutputError("this file exists already", "Give a new folder.").at(file=taken)
        for path, template in files.items():
            text = Path(__file__).with_name(template).read_text(encoding="utf-8")
            path.write_text(Template(text).substitute(fields), encoding="utf-8")
    except OSError as error:
        cause = f"cannot write the plugin: {error.strerror}"
        raise OutputError(cause, "Give a new folder that is writable.").at(file=folder) from error
    # Without a slash, pip would ask a package index for that name.
    quoted = shlex.quote(str(folder) if folder.is_absolute() else f"./{folder}")
    echo(f"Wrote the plugin '{name}' in {folder}. Next:")
    echo(f"  pip install --editable {quoted} pytest")
    echo(f"  pytest {quoted}")
    echo(f"To remove it: pip uninstall graphport-{name}")
