"""Models loaded in their runtimes, each in a process of its own."""

import importlib.util
import pickle
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from graphport import Array, Context, Error, Interface, ModelError, PluginError, Runner, UsageError
from graphport_verify.running.setup import describe_setup

_MAX_MESSAGE = 300


class RuntimeFailure(Exception):
    """A runtime refused a model or its inputs, or died."""


class OutOfRange(RuntimeFailure):
    """The model stopped, as it was written to, at a number that its runtime cannot hold."""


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
    """Its process starts when it is first needed, and again after `release`."""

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
        self._context = context
        self._options = context if deployed else context.scratch(device=None, runtime_options=())
        self._process: subprocess.Popen[bytes] | None = None
        self.patience: float | None = None
        """The seconds after which a call is taken never to end."""
        self.use(runner)
        self.load(path, wanted)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()

    def use(self, runner: Runner) -> None:
        self.release()
        self.runtime = runner.name
        self._setup = describe_setup(runner, self._options)

    def release(self) -> None:
        """End the process, so that two runtimes need not be in memory together."""
        process, self._process, self._is_open = self._process, None, False
        if process:
            process.kill()
            with suppress(OSError):
                process.communicate()

    def load(self, path: Path, wanted: Interface | None) -> None:
        """Change to another file or cut, which spares starting the runtime again."""
        self.path, self._wanted, self._is_open = path, wanted, False
        self._interface: Interface | None = None

    @property
    def interface(self) -> Interface:
        return self._interface or self._open()

    def run(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        return self._call("run", feeds)

    def resume(self, feeds: Mapping[str, Array]) -> Sequence[Array]:
        return self._call("resume", feeds)

    def _open(self) -> Interface:
        interface: Interface = self._ask(("open", self.path, self._wanted), None)
        self._interface, self._is_open = interface, True
        return interface

    def _call(self, method: str, feeds: Mapping[str, Array]) -> Sequence[Array]:
        if not self._is_open:
            self._open()
        outputs: Sequence[Array] = self._ask((method, dict(feeds)), self.patience)
        return outputs

    def _ask(self, request: object, patience: float | None) -> Any:
        reply, warnings = self._exchange(request, patience)
        for warning in warnings:
            self._context.warn(warning)
        if isinstance(reply, Error):
            raise reply if isinstance(reply, UsageError) else reply.at(file=self.path)
        if isinstance(reply, RuntimeError | OverflowError):
            # Runtimes put the places that the error passed through first, and the cause last.
            text = " ".join(str(reply).split())
            kind = OutOfRange if isinstance(reply, OverflowError) else RuntimeFailure
            raise kind(text if len(text) < _MAX_MESSAGE else f"...{text[-_MAX_MESSAGE:]}")
        return reply

    def _exchange(self, request: object, patience: float | None) -> Any:
        messages = [request] if self._process else [self._setup, request]
        process = self._process = self._process or subprocess.Popen(
            # -P keeps the working folder, which may be a stranger's model, off the import path.
            [sys.executable, "-P", "-m", f"{__package__}.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert process.stdin
        assert process.stdout
        with suppress(OSError):  # If the process has died, the reply says so.
            for message in messages:
                pickle.dump(message, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
        started, timer = time.monotonic(), threading.Timer(patience or 0, process.kill)
        if patience:
            timer.start()
        try:
            return pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            cause = f"its process died with status {process.wait()}"
            if patience and time.monotonic() - started >= patience:
                cause = f"it had not finished after {patience:.0f} seconds"
            self.release()
            raise RuntimeFailure(cause) from None
        finally:
            timer.cancel()
