"""Keras files hold layers, not a graph. TensorFlow traces them, in a process of its own."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from graphport import Context, ModelError, PluginError
from graphport_tf.files.containers import Model, open_model, refuse_saved_model_options
from graphport_tf.files.traces import trace_path

FAILURE_NAME = "failure.json"
"""Where the tracing process leaves the cause and the remedy of an error."""


@contextmanager
def exported(path: Path, context: Context) -> Iterator[Model]:
    """The model as a temporary SavedModel. Files that are opened meanwhile stay readable."""
    refuse_saved_model_options(context, "Keras file")
    if find_spec("tensorflow") is None:
        raise PluginError(
            "reading a Keras file needs TensorFlow, which is not installed",
            "Install it with 'pip install tensorflow', or convert what model.export() writes.",
        )
    context.progress(f"tracing {path.name} with TensorFlow")
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        # -P keeps the current folder, which may be the model's, off the import path.
        command = [sys.executable, "-P", "-m", "graphport_tf.keras.tracing"]
        command += [str(path.absolute()), scratch]
        environment = os.environ | {"KERAS_HOME": scratch}
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env=environment
        )
        if (folder / FAILURE_NAME).exists():
            raise ModelError(*json.loads((folder / FAILURE_NAME).read_bytes()))
        if not trace_path(folder).exists():
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            cause = f"TensorFlow stopped with status {done.returncode}: {last_words:.300}"
            raise PluginError(
                cause, "Check that 'import tensorflow' works, and that memory suffices."
            )
        yield open_model(trace_path(folder), context)
