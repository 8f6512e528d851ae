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

from graphport import Context, ModelError, PluginError, UsageError
from graphport_tf.files.containers import Model, open_model


@contextmanager
def exported(path: Path, context: Context) -> Iterator[Model]:
    """The model as a temporary SavedModel. Files that are opened meanwhile stay readable."""
    for option in ("signature", "tags", "checkpoint"):
        if context.options[option] is not None:
            raise UsageError(f"--{option} is not for a Keras file", "Leave it out.")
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
        if not (folder / "result.json").exists():
            last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            cause = f"TensorFlow stopped with status {done.returncode}: {last_words:.300}"
            raise PluginError(
                cause, "Check that 'import tensorflow' works, and that memory suffices."
            )
        result = json.loads((folder / "result.json").read_text())
        if "cause" in result:
            raise ModelError(result["cause"], result["remedy"])
        model = open_model(folder / "model", context)
        model.format = "Keras model"
        model.inputs = dict(zip(result["inputs"], model.inputs.values(), strict=True))
        model.outputs = dict(zip(result["outputs"], model.outputs.values(), strict=True))
        yield model
