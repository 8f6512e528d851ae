"""Models loaded in their runtimes, each in a process of its own."""

import importlib.util
import pickle
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from graphport import Array, Context, Error, Interface, ModelError, PluginError, Runner, UsageError
from graphport_verify.running.setup import describe_setup

_MAX_MESSAGE = 300


class RuntimeFailure(Exception):
    """A runtime refused a model or its inputs, or died."""


def _runner_for(path: Path, context: Context) -> Runner | None:
    try:
        runners = (r for r in context.plugins.runners.values() if not r.second_opinion)
        return next((r for r in runners if r.recognizes(path)), None)
    except OSError as error:
        cause = f"cannot use this path: {error.strerror}"
        raise Error(cause, "Check the path and its permissions.").at(file=path) from error


def require_runtimes(paths: Iterable[Path], context: Context) -> None:
    runners = [runner for path in paths if (runner := _runner_for(path, context))]
    missing = {r.name: r.requirement for r in runners if not importlib.util.find_spec(r.module)}
    if missing:
        command = shlex.join(["pip", "install", *missing.values()])
        raise PluginError(
            f"verifying needs {' and '.join(missing)}, which this environment lacks",
            f"Install with: {command}",
        )


class RemoteSession:
    """Starts loading at once. `interface` waits for that, so two models load side by side."""

    def __init__(
        self,
        path: Path,
        wanted: Interface | None,
        context: Context,
        *,
        deployed: bool = False,
        runner: Runner | None = None,
    ) -> None:
        """Only a `deployed` model heeds --device and --runtime-option."""
        if not path.exists():
            raise ModelError("there is no such file", "Check the path.").at(file=path)
        runner = runner or _runner_for(path, context)
        if runner is None:
            remedy = "Check that this is the model file, or install the plugin for its format."
            raise PluginError("no installed plugin can run this file", remedy).at(file=path)
        self.runtime = runner.name
        plain = context.scratch(device=None, runtime_options=())
        self._setup = describe_setup(runner, context if deployed else plain)
        self._context = context
        self._start()
        self.load(path, wanted)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        with suppress(OSError):
            self._process.communicate()

    def load(self, path: Path, wanted: Interface | None) -> None:
        """Change to another file or cut, which spares starting the runtime again."""
        if self._owes_reply:
            self.__exit__()
            self._start()
        self.path = path
        self._interface: Interface | None = None
        self._send(("open", path, wanted))

    @property
    def interface(self) -> Interface:
        if self._interface is None:
            self._interface = self._receive()
        return self._interface

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        return self._call("run", feeds)

    def resume(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        return self._call("resume", feeds)

    def _call(self, method: str, feeds: Mapping[str, Array]) -> Sequence[Array]:
        _ = self.interface
        self._send((method, dict(feeds)))
        outputs: Sequence[Array] = self._receive()
        return outputs

    def _start(self) -> None:
        self._process = subprocess.Popen(
            # -P keeps the working folder, which may be a stranger's model, off the import path.
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self._send(self._setup)
        self._owes_reply = False

    def _send(self, request: object) -> None:
        assert self._process.stdin
        self._owes_reply = True
        with suppress(OSError):  # If the process has died, the reply says so.
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            reply, warnings = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise RuntimeFailure(f"its process died with status {self._process.wait()}") from None
        self._owes_reply = False
        for warning in warnings:
            self._context.warn(warning)
        if isinstance(reply, Error):
            raise reply if isinstance(reply, UsageError) else reply.at(file=self.path)
        if isinstance(reply, RuntimeError):
            # Runtimes put the places that the error passed through first, and the cause last.
            text = " ".join(str(reply).split())
            raise RuntimeFailure(text if len(text) < _MAX_MESSAGE else f"...{text[-_MAX_MESSAGE:]}")
        return reply
