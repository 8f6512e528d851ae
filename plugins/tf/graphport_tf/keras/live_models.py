"""A Keras model in memory. It is traced in the program's process, so its own layers work too."""

import sys
from pathlib import Path
from typing import Any

from graphport import Context, ModelError, UniqueNames
from graphport_tf.files.traces import save_trace
from graphport_tf.keras.tracing import output_names


def save(model: Any, folder: Path, context: Context) -> Path:
    if not model.built:  # Tracing would give it random weights.
        raise ModelError("it has no weights yet", "Build it or call it first.")
    keras = sys.modules.get("keras")
    is_keras_3 = keras is not None and hasattr(keras, "ops") and isinstance(model, keras.Model)
    if keras and is_keras_3 and keras.backend.backend() != "tensorflow":
        # The reader loads a file on TensorFlow, in another process.
        model.save(folder / "model.keras")
        return folder / "model.keras"
    from graphport_tf.files import functions

    tree = keras.tree if keras and is_keras_3 else sys.modules["tensorflow"].nest
    if stated := getattr(model, "inputs", None):
        names = UniqueNames()
        inputs = {names.claim(tensor.name): tensor for tensor in stated}
        structure = getattr(model, "input", stated[0])
    else:
        inputs = functions.argument_specs(model.call, context)

    def named(*tensors: Any) -> dict[str, Any]:
        if stated:
            results = model(tree.pack_sequence_as(structure, list(tensors)), training=False)
            keys = output_names(model, results, tree)
        else:  # Keras 2 wants the first argument by position.
            others = dict(zip(list(inputs)[1:], tensors[1:], strict=True))
            results = model(tensors[0], **others, training=False)
            keys = functions.output_keys(results)
        return functions.by_name(keys, tree.flatten(results), inputs)

    return functions.traced(lambda: save_trace(named, inputs, "Keras model", folder))
