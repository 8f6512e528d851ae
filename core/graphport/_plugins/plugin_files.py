"""Loading a plugin from a Python file that the user names."""

import sys
import threading
import zlib
from pathlib import Path
from types import ModuleType

from graphport._errors import PluginError, summarize

_importing = threading.RLock()


def load_plugin_file(path: Path) -> ModuleType:
    """Like an import, it runs a file once, so that the operators in it stay the same classes."""
    try:
        code = path.read_bytes()
    except OSError as error:
        cause = f"cannot read the plugin: {error.strerror}"
        raise PluginError(cause, "Give --plugin the path of a Python file.").at(file=path) from None
    name = f"graphport_plugin_{zlib.crc32(bytes(path.resolve()) + code):08x}"
    with _importing:
        if name not in sys.modules:
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = str(path.resolve())
            try:
                exec(compile(code, module.__file__, "exec", dont_inherit=True), vars(module))
            except (Exception, SystemExit) as error:
                del sys.modules[name]
                raise plugin_file_error(path, error) from error
        return sys.modules[name]


def plugin_file_error(path: Path, error: BaseException) -> PluginError:
    cause = f"the plugin failed: {summarize(error, str(path.resolve()))}"
    return PluginError(cause, "Correct that file.").at(file=path)
